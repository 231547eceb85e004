"""Looks at every host, then updates one, then the rest."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from leafwatch_export.deploy.address_book import AddressBook, Entry
from leafwatch_export.deploy.device_release import SITE, Device, device_release
from leafwatch_export.deploy.errors import DeployError, UnreachableError
from leafwatch_export.deploy.inventory import Wish
from leafwatch_export.deploy.keeper_link import Keeper
from leafwatch_export.deploy.outcomes import (
    Outcome,
    for_each_host,
    problem_words,
    release_words,
    size_words,
    trial_outcome,
)
from leafwatch_export.deploy.release import Update
from leafwatch_export.deploy.ssh import Remote


@dataclass(frozen=True)
class Options:
    ssh_config: Path | None = None
    dry_run: bool = False
    replace: bool = False  # a new machine may take over a known device_id
    patience: float = 180


def deploy(wishes: Sequence[Wish], options: Options) -> dict[str, Outcome]:
    """A refusal anywhere changes nothing anywhere. A host that is out of reach does not hold up the others."""
    remotes = {wish.host: Remote(wish.host, options.ssh_config) for wish in wishes}
    book, outcomes = AddressBook.load(), dict[str, Outcome]()

    def meet(wish: Wish) -> Device:
        keeper = Keeper.on(remotes[wish.host], SITE)
        return Device(wish, keeper, keeper.ask("describe"))

    devices = for_each_host({wish.host: wish for wish in wishes}, meet, outcomes, "refused")
    outcomes |= _clashes(devices, AddressBook() if options.replace else book)
    fit = {host: device for host, device in devices.items() if host not in outcomes}
    releases = for_each_host(fit, lambda device: (device, device_release(device)), outcomes, "refused", at_once=1)
    updates = for_each_host(releases, lambda it: Update.plan(it[0].keeper, it[1], it[0].installed), outcomes, "refused")

    if any(outcome.word == "refused" for outcome in outcomes.values()):
        outcomes |= dict.fromkeys(updates, Outcome("not tried", "Another host was refused, so nothing was changed."))
    else:
        for host in [host for host, update in updates.items() if not update.changes]:
            installed = devices[host].installed
            outcomes[host] = Outcome(
                "unchanged", f"It runs {release_words(installed)}.{problem_words(installed)}", True
            )
            del updates[host]
        outcomes |= (
            {host: preview(update) for host, update in updates.items()} if options.dry_run else _roll(updates, options)
        )
    if not options.dry_run:
        _remember(book, devices, outcomes)
    return {host: outcomes[host] for host in remotes}


def _clashes(devices: Mapping[str, Device], book: AddressBook) -> dict[str, Outcome]:
    hosts_by_id = defaultdict(list)
    for host, device in devices.items():
        hosts_by_id[device.device_id].append(host)
    clashes = {}
    for host, device in devices.items():
        advice = "give each device its own in an inventory, or leave it out to use the host's name"
        others = [other for other in hosts_by_id[device.device_id] if other != host]
        if not others:
            advice = "choose another, or add --replace (REPLACE=1) if this machine takes that one's place"
            others = [
                other
                for other, known in book.devices.items()
                if other not in devices
                and known.device_id == device.device_id
                and known.machine != device.keeper.machine.identity
            ]
        if others:
            clashes[host] = Outcome("refused", f"{others[0]} has the device_id {device.device_id} too; {advice}.")
    return clashes


def preview(update: Update) -> Outcome:
    return Outcome("would change", f"{', '.join(update.changes)}; {size_words(update.bytes_to_send)} to send.", True)


def _roll(updates: dict[str, Update], options: Options) -> dict[str, Outcome]:
    outcomes, hosts = dict[str, Outcome](), list(updates)
    for wave in (hosts[:1], hosts[1:]):
        if not all(outcome.good for outcome in outcomes.values()):
            return outcomes | dict.fromkeys(wave, Outcome("not tried", f"{hosts[0]} went first, and did not succeed."))
        chosen = {host: updates[host] for host in wave}
        outcomes |= for_each_host(chosen, lambda update: apply(update, options.patience), outcomes, "failed")
    return outcomes


def apply(update: Update, patience: float) -> Outcome:
    keeper, sent = update.keeper, size_words(update.bytes_to_send)
    print(f"{keeper.remote.host}: {', '.join(update.changes)}; sending {sent}.", file=sys.stderr)
    update.send()
    print(f"{keeper.remote.host}: checking the release, and trying it.", file=sys.stderr)
    before = keeper.ask("describe")["record"]["outcome"]
    try:
        update.start(patience)
    except UnreachableError:  # the device may well have gone on
        print(f"{keeper.remote.host}: the link dropped; waiting to hear.", file=sys.stderr)
    installed = keeper.await_outcome(patience)
    if installed["record"]["outcome"] == before:
        raise DeployError("The link dropped before the switch, so nothing was changed; deploy again.")
    return trial_outcome(installed, "updated", f", with {sent} sent")


def _remember(book: AddressBook, devices: Mapping[str, Device], outcomes: Mapping[str, Outcome]) -> None:
    for host, device in devices.items():
        if outcomes[host].good:
            book.note(host, Entry(device.device_id, device.keeper.machine.identity))
    book.last_updated = [host for host, outcome in outcomes.items() if outcome.word == "updated"] or book.last_updated
    book.save()
