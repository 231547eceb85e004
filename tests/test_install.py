"""Leafwatch as a user gets it: installed away from the checkout, or through make."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]


def run(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_checkout(target):
    return shutil.copytree(CHECKOUT, target, ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))


def from_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, copy_of_checkout(folder / "source"))
    return next(folder.glob("leafwatch-*.whl"))


def from_git(folder):
    if not shutil.which("git"):
        pytest.skip("needs git: sudo apt install git")
    source = copy_of_checkout(folder / "source")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_wheel, from_git])
def test_an_installed_copy_trains_and_diagnoses(package, drawn_data, tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        venv / "bin/python",
        "install",
        "--no-deps",
        package(tmp_path),
    )
    shutil.rmtree(tmp_path / "source")
    # Borrows this environment's libraries. Its link to the checkout is a .pth file, and those do not nest.
    (next(venv.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    where = run(venv / "bin/python", "-c", "import leafwatch; print(leafwatch.__file__)", cwd=tmp_path)
    assert where.startswith(str(venv))
    run(venv / "bin/leafwatch", "train", drawn_data, "--out", "own.leafmodel", cwd=tmp_path)
    photo = drawn_data / "Simulated___rust" / "000.jpg"
    output = run(venv / "bin/leafwatch", "diagnose", "--model", "own.leafmodel", "--json", photo, cwd=tmp_path)
    assert json.loads(output)["label"] == "Simulated___rust"
    output = run(venv / "bin/leafwatch", "diagnose", "--model", "wheat", "--json", photo, cwd=tmp_path)
    assert json.loads(output)["model"]["name"] == "wheat"


@pytest.mark.parametrize("own_photos", [False, True])
def test_the_demo_shows_diagnoses_and_ends_by_itself(own_photos, drawn_data, tmp_path):
    photos = ["--photos", drawn_data] if own_photos else []
    output = run(sys.executable, "-m", "leafwatch_cli", "demo", "--seconds", 1, *photos, cwd=tmp_path)
    assert ("leaves are simulated" in output) != own_photos
    assert "north-field/0000-Simulated___healthy" in output


def test_make_names_the_package_that_is_missing(tmp_path):
    (tmp_path / "ensurepip.py").write_text("raise ImportError")
    result = subprocess.run(
        ["make", "demo", f"VENV={tmp_path / 'venv'}", f"PYTHON={sys.executable}"],
        cwd=CHECKOUT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert "sudo apt install python3-venv" in result.stdout
