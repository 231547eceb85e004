"""leafwatch run"""

import logging
import signal
from argparse import Namespace

from leafwatch.daemon.loop import Signals
from leafwatch.daemon.service import run_daemon
from leafwatch_cli.models import provide_encoder_for_config


def run(arguments: Namespace) -> int:
    logging.getLogger("leafwatch").setLevel(logging.INFO)
    provide_encoder_for_config(arguments.config)
    signals = Signals()
    for number, flag in ((signal.SIGINT, "stop"), (signal.SIGTERM, "stop"), (signal.SIGUSR1, "capture")):
        signal.signal(number, lambda *_, flag=flag: setattr(signals, flag, True))
    return 0 if run_daemon(arguments.config, signals, arguments.once) else 1
