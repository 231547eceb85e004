"""Runs each capture in a process of its own.

A hung driver can then be left behind, a replugged camera is found again, the frame is always fresh, and between
captures the camera is free and its library takes no memory.
"""

import fcntl
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from leafwatch.errors import CameraError

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 3
_PIPE_BYTES = 1024**2


class CaptureProcess:
    """`heartbeat` is called while it waits, and may raise to give up."""

    def __init__(self, timeout_seconds: float, lock_folder: Path, heartbeat: Callable[[], None] = lambda: None) -> None:
        self._timeout_seconds = timeout_seconds
        self._lock_path = lock_folder / "camera.lock"
        self._heartbeat = heartbeat
        self._last: subprocess.Popen[bytes] | None = None

    def output_of(
        self, command_for: Callable[[int], Sequence[str]], frame_bytes: int | None = None, secret_input: bytes = b""
    ) -> bytearray:
        """What the command writes to the given descriptor; of a stream of frames, only the last.

        Camera libraries print to stdout, so the picture cannot go there. They may repeat their input, so the words of
        a command that gets some are never shown.
        """
        if self._last and self._last.poll() is None:
            raise CameraError("The camera's driver is stuck; switch the unit off and on.")
        with self._turn(), ExitStack() as cleanup:
            reader, writer = os.pipe()
            cleanup.callback(os.close, reader)
            try:
                self._last = child = self._start(command_for(writer), writer)
            finally:
                os.close(writer)
            assert child.stdin
            assert child.stdout
            cleanup.callback(child.stdout.close)
            cleanup.callback(_kill, child)
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(secret_input)
            output, printed = self._read(child, reader, child.stdout.fileno(), frame_bytes)
            if child.returncode or not output:
                cause = _cause(child.returncode, b"" if secret_input else printed)
                raise CameraError(f"The camera gave no frame: {cause}.")
            return output

    def _start(self, command: Sequence[str], writer: int) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[writer],
                process_group=0,
            )
        except OSError as error:
            raise CameraError(f"The camera needs {command[0]}, which cannot be started: {error.strerror}.") from error

    def _read(
        self, child: "subprocess.Popen[bytes]", picture: int, words: int, frame_bytes: int | None
    ) -> tuple[bytearray, bytes]:
        """Its words come through a pipe too, so a capture needs no free disk space."""
        deadline, output, printed = time.monotonic() + self._timeout_seconds, bytearray(), b""
        open_pipes = [picture, words]
        while True:
            self._heartbeat()
            if time.monotonic() > deadline:
                raise CameraError(
                    f"The camera gave no frame in {self._timeout_seconds:g} seconds; check its cable and power supply."
                )
            # A helper of the driver may outlive it, and keep the second pipe open.
            is_over = picture not in open_pipes and child.poll() is not None
            ready = select.select(open_pipes, [], [], _POLL_SECONDS if picture in open_pipes else 0.01)[0]
            if is_over and not ready:
                return output, printed
            for pipe in ready:
                if not (piece := os.read(pipe, _PIPE_BYTES)):
                    open_pipes.remove(pipe)
                elif pipe == words:
                    printed = (printed + piece)[-_PIPE_BYTES:]
                else:
                    output += piece
                    if frame_bytes and len(output) >= 2 * frame_bytes:
                        del output[:frame_bytes]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """The daemon, `check` and `snapshot` take turns."""
        with ExitStack() as cleanup:
            with suppress(OSError):  # a full disk, or a folder of another user, must not stop a capture
                lock = os.open(self._lock_path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
                cleanup.callback(os.close, lock)
                deadline = time.monotonic() + self._timeout_seconds
                while not _try_lock(lock) and time.monotonic() < deadline:
                    self._heartbeat()
                    time.sleep(_POLL_SECONDS)
            yield


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _kill(child: "subprocess.Popen[bytes]") -> None:
    """Gently first: a Jetson's camera service stays busy unless GStreamer says goodbye."""
    for ending in (signal.SIGINT, signal.SIGKILL):
        if child.poll() is None:
            os.killpg(child.pid, ending)
            with suppress(subprocess.TimeoutExpired):  # inside a hung driver, not even SIGKILL ends it
                child.wait(_GRACE_SECONDS)


def _cause(exit_code: int, printed: bytes) -> str:
    if exit_code < 0:
        return f"its program crashed ({signal.strsignal(-exit_code)})"
    lines = printed.decode(errors="replace").strip().splitlines() or ["its program ended without a picture"]
    # GStreamer goes on talking after its error.
    return next((line for line in lines if line.startswith(("ERROR", "Error"))), lines[-1])[:300].rstrip(".")
