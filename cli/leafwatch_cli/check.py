"""leafwatch check"""

from argparse import Namespace
from contextlib import suppress

from leafwatch.daemon.checks import run_checks
from leafwatch.errors import LeafwatchError
from leafwatch_cli.models import provide_encoder_for_config
from leafwatch_cli.tables import plain


def run(arguments: Namespace) -> int:
    with suppress(LeafwatchError):  # the checks say what is wrong
        provide_encoder_for_config(arguments.config)
    failed = False
    for check in run_checks(arguments.config):
        print(plain(f"{check.verdict:<9}{check.name:<8}{check.detail}"), flush=True)
        failed = failed or check.verdict == "failed"
    return int(failed)
