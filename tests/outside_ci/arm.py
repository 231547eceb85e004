"""`make test-arm`: real releases on emulated cores, against this machine's answers."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

from leafwatch.model.starters import find_model
from leafwatch.vision.photos import find_photos
from leafwatch_export.deploy.machine import Target
from leafwatch_export.deploy.own_python import python_archive
from leafwatch_export.deploy.parts import code_part, model_part
from leafwatch_export.deploy.wheels import LIME, wheels_for

BUILD = Path("build/arm").absolute()
BOOKWORM, TRIXIE, NANO = Target("aarch64", "3.11"), Target("aarch64", "3.13"), Target("aarch64", "3.11", True)


def unpack_debs(root, architecture, packages):
    """With an apt of its own, so that the system's is left alone."""
    if (root / "done").exists():
        return root
    apt = root / "apt"
    for folder in ("lists/partial", "cache/archives/partial", "../usr/bin", "../usr/lib", "../usr/sbin"):
        (apt / folder).mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    (apt / "sources.list").write_text("deb http://deb.debian.org/debian bookworm main\n")
    settings = {
        "Dir::State::lists": apt / "lists",
        "Dir::State::status": apt / "status",
        "Dir::Cache": apt / "cache",
        "Dir::Etc::sourcelist": apt / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
    }
    command = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    subprocess.run([*command, "update"], check=True)
    subprocess.run([*command, "install", "--download-only", "--no-install-recommends", *packages], check=True)
    for name in ("bin", "lib", "sbin"):
        if not (root / name).exists():
            (root / name).symlink_to(f"usr/{name}")
    for deb in apt.glob("cache/archives/*.deb"):
        tar = subprocess.run(["dpkg-deb", "--fsys-tarfile", deb], check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", root], input=tar, check=True)
    (root / "done").touch()
    return root


def diagnoses(python, model, photos, environment=None):
    command = [*python, "-P", "-m", "leafwatch_cli", "diagnose", "--model", model, "--json", *photos]
    output = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize(("target", "core", "count"), [(BOOKWORM, "cortex-a53", 50), (NANO, "cortex-a57", 5)])
def test_a_release_gives_the_workstations_answers(target, core, count, tmp_path):
    qemu = unpack_debs(BUILD / "qemu", "amd64", ["qemu-user-static"]) / "usr/bin/qemu-aarch64-static"
    root = unpack_debs(BUILD / "bookworm", "arm64", ["python3", "libstdc++6", "zlib1g"])
    python = root / "usr/bin/python3.11"
    if target.brings_python:
        with tarfile.open(python_archive("aarch64")) as archive:
            archive.extractall(tmp_path / "python", filter="tar")
        python = tmp_path / "python/bin/python3"
    for part in (BytesIO(code_part("leafwatch", "leafwatch_cli").content), *wheels_for(target)):
        with zipfile.ZipFile(part) as zipped:
            zipped.extractall(tmp_path / "site")
    (model := tmp_path / "crops.leafmodel").write_bytes(model_part(find_model("crops")).content)
    everything = find_photos(Path(os.environ["DATA"], "plantvillage/test"))
    photos = [everything[index] for index in np.random.default_rng(0).choice(len(everything), count, replace=False)]

    emulated = [qemu, "-cpu", core, "-L", root, python]
    there = diagnoses(emulated, model, photos, {"PYTHONPATH": str(tmp_path / "site"), "ORT_DISABLE_TELEMETRY": "1"})
    here = diagnoses([sys.executable], "crops", photos)
    assert [(item["status"], item["label"]) for item in there] == [(item["status"], item["label"]) for item in here]
    gaps = [
        abs(ours["probability"] - theirs["probability"])
        for one, other in zip(here, there, strict=True)
        for ours, theirs in zip(one["candidates"], other["candidates"], strict=True)
    ]
    print(f"\n{core}: {len(there)} photos, {sum(bool(item['label']) for item in there)} labelled; gap {max(gaps):.4f}")
    assert max(gaps) <= 0.01


@pytest.mark.parametrize("extra", [(), LIME])
@pytest.mark.parametrize("target", [TRIXIE, NANO])
def test_a_wheel_set_resolves(target, extra):
    names = {wheel.name.partition("-")[0].lower(): wheel.name for wheel in wheels_for(target, extra)}
    assert f"cp{target.python.replace('.', '')}" in names["onnxruntime"]
    assert all("aarch64" in name or name.endswith("-any.whl") for name in names.values())
    assert ("lime" in names) == bool(extra)


def test_a_machine_with_the_nanos_python_gets_one_of_its_own(hosts, fleet, broker, model_path, drawn_data, tmp_path):
    """On x86-64, over the loopback sshd: the keeper under Python 3.6, and the release under the Python it brings."""
    if not (BUILD / "python3.6").exists():
        create = [
            "micromamba",
            "create",
            "--yes",
            "--quiet",
            "--prefix",
            BUILD / "python3.6",
            "--channel",
            "conda-forge",
        ]
        subprocess.run([*create, "python=3.6"], check=True)
    nano, config = hosts.add("nano"), tmp_path / "device.toml"
    (nano.root / "bin/python3").unlink()
    (nano.root / "bin/python3").symlink_to(BUILD / "python3.6/bin/python3")
    config.write_text(f"[camera]\nsource = 'folder:{drawn_data}'\n[mqtt]\nurl = '{broker.url}'")
    for model in (model_path, shutil.copy(model_path, tmp_path / "blé.leafmodel")):
        code, output = fleet("deploy", "nano", "--config", config, "--model", model)
        assert (code, "But" in output) == (0, False), output
    assert (nano.home / "current/venv/bin/python").resolve().is_relative_to(nano.home / "parts")
    assert [fleet(command, "nano")[0] for command in ("rollback", "status", "logs")] == [0, 0, 0]
