"""What the board knows about itself. Each reading is None where it is not offered."""

import shutil
from contextlib import suppress
from pathlib import Path

SYS = Path("/sys/class")


def temperature_celsius(root: Path = SYS) -> float | None:
    with suppress(OSError, ValueError):
        return round(int((root / "thermal/thermal_zone0/temp").read_text()) / 1000, 1)
    return None


def under_voltage(root: Path = SYS) -> bool | None:
    for monitor in root.glob("hwmon/hwmon*"):
        with suppress(OSError):
            if (monitor / "name").read_text().strip() == "rpi_volt":
                return (monitor / "in0_lcrit_alarm").read_text().strip() == "1"
    return None


def disk_free_bytes(folder: Path) -> int | None:
    with suppress(OSError):
        return shutil.disk_usage(folder).free
    return None
