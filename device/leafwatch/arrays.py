"""Names for the kinds of array that Leafwatch passes around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

# OpenCV's stubs lose the element type, so these names inform the reader rather than the checker.
Rgb: TypeAlias = NDArray[Any]  # height x width x 3, uint8, red first
Gray: TypeAlias = NDArray[Any]  # height x width, uint8
Mask: TypeAlias = NDArray[Any]  # bool
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
