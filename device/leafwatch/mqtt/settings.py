"""The [mqtt] section of the config file."""

from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


class MqttSettings(Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    protocol: Literal["5", "3.1.1"] = "5"

    def __post_init__(self) -> None:
        # The messages never repeat the URL, which may hold a password.
        if "@" in self.url:
            raise ValueError("the url must not hold a user name or password")
        parts = urlsplit(self.url)
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or parts.path not in ("", "/"):
            raise ValueError("the url must look like mqtts://host:8883 or mqtt://host:1883")
        if parts.port == 0:  # reading the port also checks that it is a number
            raise ValueError("the url's port must not be 0")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or _DEFAULT_PORTS[parts.scheme]

    @property
    def encrypted(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"
