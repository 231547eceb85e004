import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafwatch.errors import OutboxError
from leafwatch.mqtt.outbox import Outbox


def numbered(stream, sequence):
    return f"{stream} {sequence}".encode()


@given(st.lists(st.sampled_from(["add", "add", "fail", "send", "restart"]), max_size=30))
def test_messages_leave_in_order_without_a_gap(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("outbox") / "outbox.sqlite"
    outbox, sent = Outbox(path), []
    for step in steps + ["send"] * len(steps):
        if step == "add":
            outbox.add_diagnosis(numbered)
        elif step == "fail":
            with pytest.raises(ZeroDivisionError):
                outbox.add_diagnosis(lambda *_: 1 / 0)
        elif step == "restart":
            outbox.close()
            outbox = Outbox(path)
        elif message := outbox.next_to_send():
            sent.append(message.payload.split())
            outbox.remove(message)
    outbox.close()
    assert [int(sequence) for _, sequence in sent] == list(range(1, steps.count("add") + 1))
    assert len({stream for stream, _ in sent}) <= 1


def test_a_newer_outbox_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "outbox.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(OutboxError, match="newer"):
        Outbox(tmp_path / "outbox.sqlite")
