"""Decides what is worth a notice, and queues one for each address in the same commit as its cause."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from leafwatch.mqtt.messages import Alert
from leafwatch.wording import doubt_of, duration_words, in_sentence
from leafwatch_dashboard.advice import Advice
from leafwatch_dashboard.database import fact, set_fact, transaction
from leafwatch_dashboard.devices import all_devices

_TITLES = {"changed": "something has changed", "blind": "cannot see the crop"}
_LATE_SECONDS = 2 * 3600
_MOST_PER_HOUR = 20  # for one device and address, so that a device gone wrong cannot fill a phone
_MOST_CHARACTERS = 600


def _one_line(text: str) -> str:
    """Chat services take `@` and `<!` as calls to everyone, whatever is escaped."""
    text = "".join(character if character.isprintable() else " " for character in text[:_MOST_CHARACTERS])
    return text.replace("@", "@\N{ZERO WIDTH SPACE}").replace("<!", "<\N{ZERO WIDTH SPACE}!")


@dataclass(frozen=True)
class Notices:
    targets: Sequence[str]
    advice: Advice

    def add(
        self,
        database: sqlite3.Connection,
        now: float,
        title: str,
        body: str,
        device: str | None = None,
        diagnosis: str | None = None,
    ) -> None:
        for target in self.targets:
            query = "SELECT count(*) FROM notices WHERE target = ? AND device IS ? AND made_at > ?"
            if database.execute(query, (target, device, now - 3600)).fetchone()[0] < _MOST_PER_HOUR:
                database.execute(
                    "INSERT INTO notices (target, made_at, title, body, device, diagnosis) VALUES (?, ?, ?, ?, ?, ?)",
                    (target, now, title, body, device, diagnosis),
                )

    def about_alert(self, database: sqlite3.Connection, alert: Alert, now: float, age_seconds: float) -> None:
        subject = self._subject(alert)
        lines = [_one_line(alert.message)]
        if age_seconds > _LATE_SECONDS:
            lines.append(f"This was {duration_words(age_seconds)} ago; the news was delayed.")
        if alert.event == "cleared":
            subject = f"alert ended ({subject})"
        else:
            lines += self._signs(alert)
        picture = alert.diagnosis_id if alert.event == "raised" else None
        self.add(database, now, f"{alert.device_id}: {subject}", "\n\n".join(lines), alert.device_id, picture)

    def about_name(self, database: sqlite3.Connection, alert: Alert, now: float) -> None:
        lines = ["This is the same alert as before. The camera can now name the cause.", *self._signs(alert)]
        title = f"{alert.device_id}: the symptoms look like {self._subject(alert)}"
        self.add(database, now, title, "\n\n".join(lines), alert.device_id)

    def _subject(self, alert: Alert) -> str:
        words = doubt_of(alert.reason_code).headline if alert.kind == "unfamiliar" else self.advice.name(alert.label)
        return _one_line(_TITLES.get(alert.kind) or in_sentence(words))

    def _signs(self, alert: Alert) -> list[str]:
        entry = self.advice.entry(alert.label or "")
        return [f"Look for: {entry.look_for}", self.advice.caution] if entry and entry.look_for else []

    def about_silence(
        self, database: sqlite3.Connection, now: float, after_seconds: float, connected: bool, since: float
    ) -> None:
        """`since` is when the link to the broker last came or went."""
        with transaction(database):
            said_deaf = bool(fact(database, "said_deaf"))
            if connected and said_deaf:
                self.add(database, now, "Leafwatch can hear the cameras again", "The dashboard has reached its broker.")
                set_fact(database, "said_deaf", False)
            elif not connected and not said_deaf and now - since > after_seconds:
                body = f"The dashboard has been cut off for {duration_words(now - since)}, so no alert can reach you."
                self.add(database, now, "Leafwatch cannot hear the cameras", body)
                set_fact(database, "said_deaf", True)
            if connected:
                self._silent_devices(database, now, after_seconds, now - since)

    def _silent_devices(
        self, database: sqlite3.Connection, now: float, after_seconds: float, listened_seconds: float
    ) -> None:
        said_silent = {row[0] for row in database.execute("SELECT id FROM devices WHERE said_silent")}
        for device in all_devices(database):
            silence = device.silent_seconds(now)
            is_silent = silence > max(after_seconds, device.report_within_seconds)
            # Just after the dashboard's own absence, a device has had no chance to be heard.
            had_its_chance = listened_seconds > min(device.report_within_seconds, 1800)
            if is_silent and had_its_chance and device.id not in said_silent:
                body = "Nobody is watching this crop. Check the camera's power and signal."
                self.add(database, now, f"{device.id}: silent for {duration_words(silence)}", body, device.id)
            elif not is_silent and device.id in said_silent:
                self.add(database, now, f"{device.id}: back in touch", "The camera is reporting again.", device.id)
            else:
                continue
            database.execute("UPDATE devices SET said_silent = ? WHERE id = ?", (is_silent, device.id))
