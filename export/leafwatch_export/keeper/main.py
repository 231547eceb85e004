"""Given a name, settles that installation's update. Without one, answers a request on stdin."""

import json
import os
import sys

from . import trial
from .requests import REQUESTS
from .site import Site
from .system import KeeperError


def _read_block() -> bytes:
    """Unbuffered, since parts may follow."""
    content, size = b"", int(b"".join(os.read(0, 1) for _ in range(10)))
    while len(content) < size:
        piece = os.read(0, size - len(content))
        if not piece:
            raise KeeperError("The request broke off.")
        content += piece
    return content


def main() -> None:
    os.umask(0o022)
    if sys.argv[1:]:
        site = Site(sys.argv[1])
        with site.lock(wait=True):
            trial.settle(site)
        return
    try:
        request = json.loads(_read_block())
        reply = REQUESTS[request["request"]](Site(request["site"]), request)
    except (KeeperError, OSError) as error:
        reply = {"error": str(error)}
    print("\n" + json.dumps(reply))
