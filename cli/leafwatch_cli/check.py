"""leafwatch check"""

from argparse import Namespace

from leafwatch.daemon.checks import run_checks
from leafwatch_cli.tables import plain


def run(arguments: Namespace) -> int:
    failed = False
    for check in run_checks(arguments.config):
        print(plain(f"{check.verdict:<9}{check.name:<8}{check.detail}"), flush=True)
        failed = failed or check.verdict == "failed"
    return int(failed)
