"""A camera that replays the photos in a folder."""

from collections import deque
from pathlib import Path

from leafwatch.cameras.camera import Frame
from leafwatch.errors import CameraError, PhotoError
from leafwatch.vision.photos import find_photos, printable_path, read_photo


class FolderCamera:
    """Goes through the folder and its subfolders in a loop, and picks up new photos on each round."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._waiting: deque[Path] = deque()

    def capture(self) -> Frame:
        if not self._waiting:
            self._waiting.extend(find_photos(self._folder))
        if not self._waiting:
            raise CameraError(f"There are no photos in {self._folder}.")
        path = self._waiting.popleft()
        try:
            return Frame(read_photo(path), printable_path(path), replayed=True)
        except PhotoError as error:
            raise CameraError(f"Passed over {printable_path(path)}: {error}.") from error
