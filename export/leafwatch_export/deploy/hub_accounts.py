"""Gets devices their accounts from the hub."""

from collections.abc import Sequence
from dataclasses import dataclass

from leafwatch_export.deploy.errors import DeployError
from leafwatch_export.deploy.keeper_link import Keeper
from leafwatch_export.deploy.ssh import Remote

HUB_SITE = "leafwatch-hub"


@dataclass(frozen=True)
class Account:
    url: str
    secrets: dict[str, bytes]


def url_host(address: str) -> str:
    return f"[{address}]" if ":" in address else address


def accounts_for(hub: Remote, device_ids: Sequence[str], create: bool) -> dict[str, Account]:
    """Without `create`, a device that has no account yet gets a password that the hub does not keep."""
    try:
        reply = Keeper.on(hub, HUB_SITE).ask("device_accounts", devices=device_ids, create=create)
    except DeployError as error:
        raise DeployError(f"The hub {hub.host} gave no accounts, so nothing was changed. {error}") from error
    url = f"mqtts://{url_host(reply['address'])}:{reply['port']}"
    return {
        name: Account(url, {"password_file": password.encode(), "ca_file": reply["ca"].encode()})
        for name, password in reply["passwords"].items()
    }
