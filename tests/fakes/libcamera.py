"""The few enums of libcamera's bindings that Leafwatch uses."""

from enum import Enum
from types import SimpleNamespace

controls = SimpleNamespace(
    AfModeEnum=Enum("AfModeEnum", "Manual Auto Continuous", start=0),
    AfRangeEnum=Enum("AfRangeEnum", "Normal Macro Full", start=0),
    AwbModeEnum=Enum("AwbModeEnum", "Auto Incandescent Tungsten Fluorescent Indoor Daylight Cloudy", start=0),
)
