import sys

from leafwatch_cli.main import main

sys.exit(main())
