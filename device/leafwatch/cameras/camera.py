"""What the daemon asks of a camera."""

from dataclasses import dataclass
from typing import Protocol

from leafwatch.arrays import Rgb


@dataclass(frozen=True)
class Frame:
    rgb: Rgb
    source: str
    lux: float | None = None
    replayed: bool = False  # it may equal the last frame without being frozen


class Camera(Protocol):
    def capture(self) -> Frame:
        """A fresh frame, or a CameraError."""
