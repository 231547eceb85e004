"""leafwatch run"""

import logging
import signal
import threading
from argparse import Namespace

from leafwatch.daemon.service import run_daemon


def run(arguments: Namespace) -> int:
    logging.getLogger("leafwatch").setLevel(logging.INFO)
    stopping = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        # Setting the event right here could deadlock on the lock of a wait that the signal interrupted.
        signal.signal(signal_number, lambda *_: threading.Thread(target=stopping.set).start())
    run_daemon(arguments.config, stopping)
    return 0
