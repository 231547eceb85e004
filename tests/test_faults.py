"""The daemon meets a fault, keeps diagnosing, names the cause once, and recovers."""

import resource
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress
from datetime import datetime

import pytest

from helpers import daemon, free_port, make_certificates, tls_listener, wait_for_log, wait_until, write_config
from leafwatch.mqtt.outbox import Outbox
from leafwatch.problems import Problems
from soak import soak


@pytest.fixture
def configure(tmp_path, model_path, drawn_data, broker):
    return lambda url=broker.url, **more: write_config(tmp_path, model_path, drawn_data, url, interval=0.1, **more)


def keeps_diagnosing(config, cause):
    frames = wait_for_log(config, cause).count(".jpg")
    return wait_for_log(config, ".jpg", frames + 15)


def assert_nothing_lost(config, subscriber, cause):
    log = wait_for_log(config, cause)
    received = subscriber.diagnoses(log.count(".jpg"))
    assert [item["sequence"] for item in received] == list(range(1, len(received) + 1))
    assert log.count(cause) == 1


def test_a_short_soak(broker, model_path, drawn_data, tmp_path):
    assert soak(broker, model_path, drawn_data, tmp_path, frames=300, kills=6, outages=2, seed=0)["stored"] >= 300


def test_no_broker_at_the_start(broker, configure):
    subscriber, config = broker.subscribe(), configure()
    broker.stop()
    with daemon(config):
        keeps_diagnosing(config, "Connection refused")
        broker.start()
        assert_nothing_lost(config, subscriber, "Connection refused")
    topics = [message.topic.rpartition("/")[2] for message in subscriber.messages]
    assert topics.index("state") < topics.index("diagnosis")


def test_a_half_open_connection(broker, configure):
    subscriber, config = broker.subscribe(), configure(mqtt="timeout_seconds = 3")
    with daemon(config):
        subscriber.diagnoses(1)
        broker.process.send_signal(signal.SIGSTOP)  # its socket stays open, and nothing comes back
        try:
            keeps_diagnosing(config, "does not answer")
        finally:
            broker.process.send_signal(signal.SIGCONT)
        assert_nothing_lost(config, subscriber, "does not answer")


def test_a_flapping_link_causes_no_storm(configure):
    attempts = []
    with socket.create_server(("127.0.0.1", 0)) as server:

        def accept_and_hang_up():
            with suppress(OSError):
                while True:
                    with server.accept()[0] as client:
                        client.recv(1000)
                        client.sendall(bytes([0x20, 3, 0, 0, 0]))  # CONNACK: success
                        attempts.append(time.monotonic())

        threading.Thread(target=accept_and_hang_up, daemon=True).start()
        config = configure(f"mqtt://127.0.0.1:{server.getsockname()[1]}")
        with daemon(config):
            wait_until(lambda: len(attempts) >= 4, "four attempts")
    assert attempts[3] - attempts[2] >= 2.5  # a slow machine only lengthens the wait
    assert wait_for_log(config, "Cannot deliver").count("Cannot deliver") == 1


def test_a_wrong_password(broker, configure, tmp_path):
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "accounts", "north", "right-secret"], check=True)
    broker.restart(f"password_file {tmp_path / 'accounts'}")
    subscriber = broker.subscribe("#")
    (tmp_path / "password").write_text("wrong-secret\n")
    config = configure(mqtt="username = 'north'\npassword_file = 'password'")
    with daemon(config):
        keeps_diagnosing(config, "refused the login")
        (tmp_path / "password").write_text("right-secret\n")
        assert_nothing_lost(config, subscriber, "refused the login")
    assert "secret" not in (tmp_path / "daemon.log").read_text()
    assert not any(b"secret" in message.payload for message in subscriber.messages)


def test_an_acl_denial(broker, configure, tmp_path):
    (tmp_path / "acl").write_text("topic read #\ntopic write leafwatch/+/health\n")
    broker.restart(f"acl_file {tmp_path / 'acl'}")
    subscriber, config = broker.subscribe(), configure()
    with daemon(config):
        keeps_diagnosing(config, "denies leafwatch/north-field/diagnosis")
        health = subscriber.wait_for("health", lambda health: "diagnosis messages" in health["problems"])
        assert health["queue"]["waiting"]["diagnosis"] > 0
        (tmp_path / "acl").write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        assert_nothing_lost(config, subscriber, "denies leafwatch/north-field/diagnosis")


def test_an_untrusted_certificate_and_then_a_client_certificate(broker, configure, tmp_path):
    port, certificates = free_port(), make_certificates(tmp_path / "own")
    broker.restart(*tls_listener(port, certificates), "require_certificate true")
    shutil.copyfile(make_certificates(tmp_path / "other") / "ca.crt", tmp_path / "ca.crt")
    files = "ca_file = 'ca.crt'\ncert_file = 'own/client.crt'\nkey_file = 'own/client.key'"
    subscriber, config = broker.subscribe(), configure(f"mqtts://localhost:{port}", mqtt=files)
    with daemon(config):
        keeps_diagnosing(config, "not trusted")
        assert not subscriber.messages
        shutil.copyfile(certificates / "ca.crt", tmp_path / "next.crt")
        (tmp_path / "next.crt").replace(tmp_path / "ca.crt")
        assert_nothing_lost(config, subscriber, "not trusted")


@pytest.mark.parametrize(
    ("host", "setting", "words"),
    [("localhost", "", "not trusted"), ("127.0.0.1", "ca_file = 'own/ca.crt'", "for another name")],
)
def test_certificates_are_verified_by_default(host, setting, words, broker, configure, tmp_path, leafwatch):
    port = free_port()
    broker.restart(*tls_listener(port, make_certificates(tmp_path / "own")))
    code, printed, _ = leafwatch("check", "--config", configure(f"mqtts://{host}:{port}", mqtt=setting))
    assert code == 1
    assert words in printed


@pytest.mark.parametrize(
    ("limit", "protocol"), [("max_packet_size", "5"), ("max_packet_size", "3.1.1"), ("message_size_limit", "5")]
)
def test_one_message_that_is_never_taken_blocks_nothing_and_is_kept(limit, protocol, broker, configure, tmp_path):
    broker.restart(f"{limit} 5000")
    (tmp_path / "state").mkdir()
    with closing(Outbox(tmp_path / "state/outbox.sqlite", 10**6, Problems())) as outbox:
        outbox.add("diagnosis", "diagnosis", bytes(9000))
    subscriber, config = broker.subscribe(), configure(mqtt=f"protocol = '{protocol}'", top="thumbnails = 'always'")
    with daemon(config):
        assert_nothing_lost(config, subscriber, "north-field/diagnosis")
    assert not subscriber.payloads("thumbnail")  # they are too large as well
    with closing(Outbox(tmp_path / "state/outbox.sqlite", 10**6, Problems())) as outbox:
        assert outbox.oldest("diagnosis").payload == bytes(9000)


def test_a_full_disk(broker, configure):
    subscriber, config = broker.subscribe(), configure()
    with daemon(config) as process:
        subscriber.diagnoses(2)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))  # every write now fails
        frames = keeps_diagnosing(config, "outbox cannot be written").count(".jpg")
        subscriber.wait_for("health", lambda health: health["problems"].keys() == {"outbox", "disk"})
        subscriber.diagnoses(frames)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        log = keeps_diagnosing(config, "Working again: outbox")
        received = subscriber.diagnoses(log.count(".jpg"))
    assert log.count("cannot be written") == log.count("cannot be kept") == 1
    for stream in {item["stream"] for item in received}:
        numbers = [item["sequence"] for item in received if item["stream"] == stream]
        assert numbers == list(range(1, len(numbers) + 1))


def test_a_damaged_outbox(broker, configure, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/outbox.sqlite").write_bytes(b"SQLite format 3\0" + b"\xff" * 5000)
    subscriber, config = broker.subscribe(), configure()
    with daemon(config):
        subscriber.diagnoses(3)
        assert_nothing_lost(config, subscriber, "set aside")
        assert subscriber.wait_for("health")["queue"]["damaged_outboxes"] == 1
    assert (tmp_path / "state/outbox.damaged-1.sqlite").stat().st_size == 5016


JUMPING_CLOCK = """
import pathlib, sys, time
true_time, flag = time.time, pathlib.Path(sys.argv[3]).with_name("jump")
time.time = lambda: true_time() + (float(flag.read_text() or 0) if flag.exists() else 0)
from leafwatch_cli.main import main
main()
"""


@pytest.mark.parametrize("days", [400, -400])
def test_a_clock_jump(days, broker, model_path, drawn_data, tmp_path):
    subscriber = broker.subscribe()
    config = write_config(tmp_path, model_path, drawn_data / "Simulated___rust", broker.url, interval=0.1)
    with daemon(config, program=("-c", JUMPING_CLOCK)):
        subscriber.diagnoses(7)
        (tmp_path / "jump").write_text(str(days * 86400))
        keeps_diagnosing(config, "clock jumped")
        assert_nothing_lost(config, subscriber, "clock jumped")
    first, *_, last = (datetime.fromisoformat(item["captured_at"]) for item in subscriber.diagnoses(1))
    assert abs((last - first).days - days) <= 1
    assert not subscriber.payloads("alert")  # 400 days of rust would be one, and so would a day without a frame
