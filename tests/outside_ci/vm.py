"""`make test-vm`: one machine's life, in order, against real systemd, sudo, wheels and a V4L2 test camera."""

import io
import json
import re
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from farm import open_page
from helpers import wait_until
from leafwatch_export.deploy import parts, rollout
from leafwatch_export.deploy.inventory import wishes
from outside_ci.guest import Guest, build_image

PATIENCE = 180


@pytest.fixture(scope="module")
def guest(tmp_path_factory, drawn_data):
    build_image()
    machine = Guest(tmp_path_factory.mktemp("guest"))
    machine.boot()
    with tarfile.open(fileobj=(photos := io.BytesIO()), mode="w") as archive:
        archive.add(drawn_data / "Simulated___rust", "photos")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(machine.folder / "workstation"))
        try:
            machine.run("sudo tar -x -C /srv", photos.getvalue())
            yield machine
        finally:
            machine.cut_power()


def deploy(guest, model=None, camera=None, mqtt="[mqtt]\nurl = 'mqtt://localhost'"):
    config = guest.folder / "device.toml"
    config.write_text(f"[camera]\n{camera}\n{mqtt}\n")
    wish = wishes(["guest"], config if camera else None, model and str(model))
    outcome = rollout.deploy(wish, rollout.Options(guest.ssh_config, patience=PATIENCE))["guest"]
    print(f"\n{outcome.word}: {outcome.detail}")
    return outcome


def health(guest):
    return json.loads(guest.attempt("sudo cat /run/leafwatch/health.json").stdout or "{}")


def main_pid(guest):
    return guest.run("systemctl show --value --property=MainPID leafwatch")


def current(guest):
    return guest.run("readlink /opt/leafwatch/current").rpartition("/")[2]


def test_first_install(guest, model_path):
    (guest.folder / "password").write_text("s3cret")
    mqtt = "[mqtt]\nurl = 'mqtt://localhost'\nusername = 'guest'\npassword_file = 'password'"
    assert deploy(guest, model_path, "source = 'folder:/srv/photos'", mqtt).word == "updated"
    assert health(guest)["delivered"] >= 2
    assert guest.run(f"stat -c %U /proc/{main_pid(guest)}") == "leafwatch"
    assert guest.run("sudo stat -c '%U %a' /opt/leafwatch/current/secrets/password_file") == "leafwatch 400"
    assert "s3cret" not in guest.run("sudo journalctl")


def test_a_repeat_changes_nothing(guest):
    fingerprint = "sudo find /opt/leafwatch /etc/systemd -printf '%p %T@\\n' | sha256sum"
    before = (main_pid(guest), guest.run(fingerprint))
    assert deploy(guest).word == "unchanged"
    assert (main_pid(guest), guest.run(fingerprint)) == before


def test_a_model_only_update_brings_its_encoder(guest):
    count = "ls /opt/leafwatch/parts | wc -l"
    before = int(guest.run(count))
    assert "model wheat" in deploy(guest, "wheat").detail
    assert int(guest.run(count)) == before + 2


def test_a_broken_release_rolls_back_by_itself(guest, monkeypatch):
    def broken(package, real=parts.package_files):
        addition = b"Daemon.run = lambda self: 1 / 0"
        return {name: data + addition * name.endswith("daemon/service.py") for name, data in real(package).items()}

    monkeypatch.setattr(parts, "package_files", broken)
    outcome = deploy(guest)
    assert (outcome.word, "ZeroDivisionError" in outcome.detail, current(guest)) == ("undone", True, "2")
    wait_until(lambda: health(guest).get("delivered"), "the old release's diagnosis", 300)


def test_a_power_cut_in_mid_deploy(guest, model_path):
    with ThreadPoolExecutor() as pool:
        deploying = pool.submit(deploy, guest, model_path)
        guest.run("until readlink /opt/leafwatch/current | grep -q 4; do sleep 0.5; done; sleep 3")
        guest.cut_power()
        guest.boot()
        outcome = deploying.result()
    assert (outcome.word, "power cut" in outcome.detail, current(guest)) == ("undone", True, "2")
    wait_until(lambda: health(guest).get("delivered"), "the old release's diagnosis", 300)
    assert health(guest)["queue"]["damaged_outboxes"] == 0


def test_the_watchdog_restarts_a_frozen_daemon(guest):
    frozen = main_pid(guest)
    guest.run(f"sudo kill -STOP {frozen}")
    wait_until(lambda: time.sleep(10) or main_pid(guest) not in (frozen, "0"), "the restart", 600)
    assert "Watchdog timeout" in guest.run("sudo journalctl -u leafwatch")
    wait_until(lambda: health(guest).get("delivered"), "a diagnosis", 300)


def test_the_service_may_ask_about_the_clock_but_not_set_it(guest):
    assert not health(guest)["clock_synced"]
    # As an NTP client would: clear the kernel's "unsynchronised" status, and its error bound.
    guest.run("sudo python3", b"import ctypes; ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(b'\\x14', 512))")
    guest.run(f"sudo kill -USR1 {main_pid(guest)}")
    wait_until(lambda: health(guest)["clock_synced"], "the clock")
    assert "CapBnd:\t0000000000000000" in guest.run(f"cat /proc/{main_pid(guest)}/status")


def test_a_usb_camera_that_comes_late_is_found(guest):
    guest.run("sudo systemctl stop leafwatch")  # so that no camera worked before
    assert "does not exist" in deploy(guest, camera="source = 'usb:/dev/video0'\nresolution = [640, 360]").detail
    guest.run(f"sudo modprobe vivid && sudo udevadm settle && sudo kill -USR1 {main_pid(guest)}")
    wait_until(lambda: health(guest)["diagnosed"], "a frame of the camera", 300)


def test_the_other_commands(guest):
    for command, words in (
        ("aim", "Tiles of 256"),
        ("logs", "is watching"),
        ("rollback", "release 2"),
        ("status", "ok"),
    ):
        arguments = [sys.executable, "-m", "leafwatch_cli", command, "--ssh-config", guest.ssh_config, "guest"]
        result = subprocess.run(arguments, capture_output=True, text=True, cwd=guest.folder)
        assert (result.returncode, words in result.stdout) == (0, True), result.stdout + result.stderr


def test_the_hub_through_to_a_diagnosis_on_the_page(guest, browser, model_path):
    arguments = ["deploy-hub", "--ssh-config", guest.ssh_config, "--address", "guest", "guest"]
    output = subprocess.run(
        [sys.executable, "-m", "leafwatch_cli", *arguments], stdout=subprocess.PIPE, text=True
    ).stdout
    assert "updated" in output, output
    outcome = deploy(guest, model_path, "source = 'folder:/srv/photos'", mqtt="")
    assert (outcome.word, "But" in outcome.detail) == ("updated", False)
    page = open_page(browser, f"https://127.0.0.1:{guest.ports[8443]}/", ignore_https_errors=True)
    page.get_by_label("Password").fill(re.search(r"only now: (\S+)", output)[1])
    page.get_by_role("button", name="Log in").click()
    page.locator(".card", has_text="Possible rust").click()
    expect(page.locator("#picture")).to_contain_text("Marks cover about")
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth)")
