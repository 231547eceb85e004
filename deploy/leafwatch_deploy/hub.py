"""Sets up the farm's side: a broker, and the dashboard as a release like a device's."""

import ipaddress
import re
import secrets
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leafwatch.errors import ConfigError
from leafwatch.files import read_password
from leafwatch.model.encoder import find_encoder
from leafwatch.model.starters import STARTER_NAMES, find_model
from leafwatch_dashboard.advice import Advice
from leafwatch_dashboard.courier import read_addresses
from leafwatch_dashboard.database import FORMAT_VERSION
from leafwatch_deploy import certificates
from leafwatch_deploy.address_book import AddressBook
from leafwatch_deploy.agent.broker import model_key
from leafwatch_deploy.agent_link import Agent, Json
from leafwatch_deploy.errors import DeployError
from leafwatch_deploy.hub_accounts import HUB_SITE, url_host
from leafwatch_deploy.hub_models import give_models
from leafwatch_deploy.outcomes import Outcome, unchanged
from leafwatch_deploy.parts import code_part, encoder_part
from leafwatch_deploy.release import Release, Update, unit_text
from leafwatch_deploy.rollout import apply, preview
from leafwatch_deploy.ssh import Remote
from leafwatch_deploy.wheels import DASHBOARD

_DEFAULTS: Json = {"listen": "0.0.0.0", "port": 8443, "broker_port": 8883, "silent_hours": 3.0}


@dataclass(frozen=True)
class DesiredHub:
    """Whatever is None stays as the hub has it."""

    address: str | None = None
    listen: str | None = None
    port: int | None = None
    broker_port: int | None = None
    silent_hours: float | None = None
    password_file: Path | None = None
    notify: Path | None = None
    advice: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    revoke: Sequence[str] = ()


def deploy_hub(remote: Remote, desired: DesiredHub, patience: float, dry_run: bool = False) -> Outcome:
    given = _checked_files(desired)
    agent = Agent.on(remote, HUB_SITE)
    installed, old = agent.ask("describe"), agent.ask("read_vault")["vault"] or {"format": 1, "accounts": {}}
    if unknown := [name for name in desired.revoke if name not in old["accounts"]]:
        raise DeployError(f"The hub has no account {unknown[0]}.")
    vault, is_first = _next_vault(old, desired, remote), not installed["spec"]
    made_password = secrets.token_urlsafe(12) if is_first and "password" not in given else None
    files: dict[str, bytes | None] = dict.fromkeys(("notify", "advice", "password"), b"" if is_first else None)
    if vault["own_page_certificate"]:
        files |= {"page.crt": None, "page.key": None}
    else:
        files |= {"page.crt": vault["certificate"].encode(), "page.key": vault["key"].encode()}
    files |= given | ({"password": made_password.encode()} if made_password else {})
    planned = Update.plan(agent, _release(agent, vault, files), installed)  # any refusal comes before the first change
    if dry_run:
        changes = [
            *planned.changes,
            *(["broker"] if vault != old else []),
            *(f"revokes {name}" for name in desired.revoke),
        ]
        return preview(replace(planned, changes=changes)) if changes else unchanged(installed)

    broker = agent.ask("set_up_broker", vault=vault, unit=unit_text("leafwatch-broker.service"), revoke=desired.revoke)
    update = Update.plan(agent, _release(agent, broker["vault"], files), installed)
    if update.changes:
        outcome = apply(update, patience)
    else:
        outcome = unchanged(installed, "updated" if broker["changed"] else "unchanged")
    if outcome.good:
        book = AddressBook.load()
        book.hub = remote.host
        book.save()
        _introduce(vault, made_password)  # first, since the link may drop and the password is shown only once
        give_models(agent, map(find_model, STARTER_NAMES))
    return outcome


def _checked_files(desired: DesiredHub) -> dict[str, bytes]:
    Advice(desired.advice)
    read_addresses(desired.notify)
    if bool(desired.tls_cert) != bool(desired.tls_key):
        raise ConfigError("--tls-cert and --tls-key go together.")
    if desired.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(desired.tls_cert, desired.tls_key, password="")
        except OSError as error:
            raise ConfigError(f"The certificate {desired.tls_cert} and its key cannot be used: {error}.") from error
    paths = {
        "notify": desired.notify,
        "advice": desired.advice,
        "page.crt": desired.tls_cert,
        "page.key": desired.tls_key,
    }
    files = {name: path.read_bytes() for name, path in paths.items() if path}
    return files | ({"password": read_password(desired.password_file).encode()} if desired.password_file else {})


def _next_vault(old: Json, desired: DesiredHub, remote: Remote) -> Json:
    vault = _DEFAULTS | old | {key: value for key in _DEFAULTS if (value := getattr(desired, key)) is not None}
    vault["address"] = desired.address or old.get("address") or remote.resolved_name()
    vault["own_page_certificate"] = bool(desired.tls_cert or old.get("own_page_certificate"))
    if not re.fullmatch(r"[A-Za-z0-9.-]{1,253}|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]+", vault["address"]):
        raise ConfigError(f"{vault['address']!r} is not an address; give a name or an IP address, without a port.")
    try:
        ipaddress.ip_address(vault["listen"].replace("%", " "))
    except ValueError:
        raise ConfigError("--listen must be one of the hub's IP addresses.") from None
    if (
        not (1024 <= vault["port"] <= 65535 and 1024 <= vault["broker_port"] <= 65535)
        or vault["port"] == vault["broker_port"]
    ):
        raise ConfigError("The hub's two ports must differ, and be from 1024 to 65535.")
    if "ca" not in vault:
        vault["ca"], vault["ca_key"] = certificates.new_authority()
    # Earlier addresses stay valid, since devices in the field may still use them.
    vault["addresses"] = sorted({*old.get("addresses", ()), vault["address"], _own_address(vault)})
    if vault["addresses"] != old.get("addresses"):
        vault["certificate"], vault["key"] = certificates.new_certificate(vault["ca_key"], vault["addresses"])
    return vault


def _own_address(vault: Json) -> str:
    return "localhost" if ipaddress.ip_address(vault["listen"]).is_unspecified else str(vault["listen"])


def _release(agent: Agent, vault: Json, files: dict[str, bytes | None]) -> Release:
    options = {
        "broker": f"mqtts://{url_host(_own_address(vault))}:{vault['broker_port']}",
        "broker-username": "hub.dashboard",
        "broker-password-file": "secrets/broker-password",
        "broker-ca-file": "secrets/ca.crt",
        "state-dir": "state",
        "listen": vault["listen"],
        "port": vault["port"],
        "public-url": f"https://{url_host(vault['address'])}:{vault['port']}/",
        "silent-hours": vault["silent_hours"],
        "password-file": "secrets/password",
        "tls-cert": "secrets/page.crt",
        "tls-key": "secrets/page.key",
        "notify": "secrets/notify",
        "advice": "secrets/advice",
        "model-key-file": "secrets/model-key",
        "models": "../../models",
    }
    arguments = "".join(f"--{name}={value}\n" for name, value in options.items())
    spec = {
        "settings": arguments,
        "files": {"arguments": arguments},
        "unit": unit_text("leafwatch-hub.service"),
        "packages": ["mosquitto"],
        "sees_system_packages": False,
        "store_format": FORMAT_VERSION,
        "verify": [["-c", "import leafwatch_cli.dashboard, leafwatch_cli.teach"]],
    }
    files = files | {
        "ca.crt": vault["ca"].encode(),
        "broker-password": vault["accounts"].get("hub.dashboard", "").encode(),
        "model-key": model_key(vault).encode(),
    }
    code = code_part("leafwatch", "leafwatch_cli", "leafwatch_dashboard", "leafwatch_export", "leafwatch_trainer")
    return Release.of(agent.machine.target, code, None, DASHBOARD, files, spec, encoder_part(find_encoder()))


def _introduce(vault: Json, made_password: str | None) -> None:
    print(f"The dashboard is at https://{url_host(vault['address'])}:{vault['port']}/")
    if made_password:
        print(f"Its password, which is shown only now: {made_password}")
    if not vault["own_page_certificate"]:
        fingerprint = certificates.fingerprint(vault["certificate"])
        print(f"A browser warns once about its certificate, whose SHA-256 is {fingerprint}")
