"""The hub as `deploy-hub` installs it: its own Mosquitto, accounts and dashboard."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from farm import encoded, label_photos, open_page, report
from helpers import free_port, is_listening, wait_until
from leafwatch.mqtt.connection import Connection, RefusedError
from leafwatch.mqtt.settings import MqttSettings
from leafwatch_deploy.hub_accounts import accounts_for
from leafwatch_deploy.ssh import Remote


def test_from_an_empty_hub_to_a_diagnosis_on_the_page(
    hosts, fleet, browser, trained, teaching_photos, drawn_data, tmp_path
):
    model_path = trained("scout")
    hub, north, port, broker_port = hosts.add("hub"), hosts.add("north"), free_port(), free_port()
    (config := tmp_path / "device.toml").write_text(f"[camera]\nsource = 'folder:{drawn_data}/Simulated___rust'")
    assert "names no broker" in fleet("deploy", "north", "--config", config, "--model", model_path)[1]

    code, output = fleet("deploy-hub", "hub", "--dry-run")
    assert (code, "would change  first install" in output, (hub.root / "opt").exists()) == (0, True, False), output
    code, output = fleet("deploy-hub", "hub", "--listen", "127.0.0.1", "--port", port, "--broker-port", broker_port)
    assert code == 0, output
    password, url = re.search(r"only now: (\S+)", output)[1], re.search(r"https\S+", output)[0]
    code, output = fleet("deploy-hub")
    assert ("unchanged" in output, password in output) == (True, False), output

    def accounts():
        return json.loads((hub.root / "opt/leafwatch-hub/vault.json").read_text())["accounts"]

    assert fleet("deploy", "north", "--config", config, "--model", model_path, "--dry-run")[0] == 0
    assert "north" not in accounts()
    code, output = fleet("deploy", "north", "--config", config, "--model", model_path)
    assert (code, "But" in output) == (0, False), output
    assert "unchanged" in fleet("deploy", "north", "--config", config, "--model", model_path)[1]
    assert fleet("status", "--hub", "hub")[0] == 0

    page = open_page(browser, url, ignore_https_errors=True)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    expect(page.locator(".card")).to_contain_text("Possible rust")
    assert sorted(path.stem for path in hub.root.glob("opt/leafwatch-hub/models/*/*")) == ["crops", "scout", "wheat"]
    label_photos(page, sorted(teaching_photos.glob("mildew/*"))[:5], "Mildew")
    page.get_by_role("link", name="Teach", exact=True).click()
    page.get_by_role("button", name="Teach and install").click()
    expect(page.locator("#model-north")).to_contain_text("Runs scout-taught")
    page.close()
    config.write_text(config.read_text() + "\ninterval_seconds = 700")
    assert fleet("deploy", "north", "--config", config, "--model", model_path)[0] == 0
    north.switch_off()

    with closing(sqlite3.connect(hub.root / "var/lib/leafwatch-hub/history.sqlite")) as history:
        query = "SELECT info FROM devices WHERE CAST(info AS TEXT) LIKE '%:700.0,%'"
        info = json.loads(wait_until(lambda: history.execute(query).fetchone(), "the new config")[0])
    assert (info["interval_seconds"], info["model"]["name"]) == (700, "scout-taught")

    files = {key: str(north.home / "current/secrets" / key) for key in ("ca_file", "password_file")}

    @contextmanager
    def connected():
        with closing(
            Connection(MqttSettings(f"mqtts://127.0.0.1:{broker_port}", username="north", **files), "x")
        ) as link:
            link.open()
            yield link

    def systemctl(*words):
        subprocess.run(["systemctl", *words], env=hub.environment, check=True)

    systemctl("stop", "leafwatch-hub.service")
    systemctl("restart", "leafwatch-broker.service")
    accounts_for(Remote("hub", hosts.config), ["east"], create=True)  # a reload here would lose the backlog below
    wait_until(lambda: is_listening(broker_port), "the broker")
    with connected() as link:
        for topic in ("leafwatch/south/diagnosis", "leafwatch/south/command/capture", "homeassistant/status"):
            with pytest.raises(RefusedError, match="Not authorized"):
                link.publish(topic, b"{}")
        for number in range(1, 5001):
            link.publish("leafwatch/north/diagnosis", encoded(report(number)))
    systemctl("restart", "leafwatch-broker.service")
    systemctl("start", "leafwatch-hub.service")
    with closing(sqlite3.connect(hub.root / "var/lib/leafwatch-hub/history.sqlite")) as history:
        count = "SELECT count(*) FROM diagnoses WHERE stream = 's'"
        wait_until(lambda: history.execute(count).fetchone()[0] == 5000, "the backlog", 300)

    (tmp_path / "weather").write_text(accounts()["hub.weather"])
    login = {"username": "hub.weather", "password_file": str(tmp_path / "weather"), "ca_file": files["ca_file"]}
    with closing(Connection(MqttSettings(f"mqtts://127.0.0.1:{broker_port}", **login), "x")) as sensor:
        sensor.open()
        sensor.publish("zigbee2mqtt/orchard", b"{}")
        with pytest.raises(RefusedError, match="Not authorized"):
            sensor.publish("leafwatch/north/state", b"{}")

    with (
        closing(
            Connection(MqttSettings(f"mqtts://127.0.0.1:{broker_port}", ca_file=files["ca_file"]), "x")
        ) as anonymous,
        pytest.raises(ConnectionError, match="refused the login"),
    ):
        anonymous.open()
    assert fleet("deploy-hub", "--revoke", "north")[0] == 0
    with pytest.raises(ConnectionError, match="refused the login"), connected():
        pass
