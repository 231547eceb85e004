import fcntl
import os
import shutil
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from farm import CHROMIUM, chromium
from helpers import MOSQUITTO, Broker, leaves, save
from leafwatch.errors import EncoderMissingError
from leafwatch.files import cache_folder
from leafwatch.model.encoder import cached_encoder_path
from leafwatch.model.model import load_model
from leafwatch.simulation import draw_class_folders, draw_leaf
from leafwatch_cli.main import main
from leafwatch_deploy.parts import zip_of
from leafwatch_trainer.data.fetching.encoder import ensure_encoder
from leafwatch_trainer.fitting.teaching.teach import teach
from leafwatch_trainer.training import Options, train
from ssh_hosts import SSHD, SshHosts

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
NO_REAL_PHOTOS = "needs the real photos in ../shared/data, which are not part of the project"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("LEAFWATCH_FAIL_ON_SKIP") and NO_REAL_PHOTOS not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_cache(made_once):
    """Tests share a cache among xdist's workers. In the user's they leave only the encoder, so it is fetched once."""
    users_cache = cache_folder().parent

    def start_with_encoder(cache):
        encoders = cache / "leafwatch/encoders"
        encoders.mkdir(parents=True)
        with suppress(EncoderMissingError):  # without a network, only the tests that need it fail
            shutil.copy(ensure_encoder(), encoders)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(made_once("cache", start_with_encoder)))
        yield users_cache


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    """A cache for one test, which holds only the encoder."""
    shared = cached_encoder_path()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    cached_encoder_path().parent.mkdir(parents=True)
    cached_encoder_path().symlink_to(shared)


@pytest.fixture(scope="session")
def real_photos():
    if not SHARED_DATA.is_dir():
        pytest.skip(NO_REAL_PHOTOS)
    return SHARED_DATA


@pytest.fixture
def broker(tmp_path):
    if MOSQUITTO is None:
        pytest.skip("needs Mosquitto: sudo apt install mosquitto")
    broker = Broker(tmp_path / "broker")
    broker.start()
    yield broker
    broker.close()


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Makes a file or folder once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def made(name, make):
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (base / name).exists():
                make(base / name)
        return base / name

    return made


@pytest.fixture(scope="session")
def drawn_data(made_once):
    return made_once("drawn", lambda folder: draw_class_folders(folder, photos_per_class=30, seed=1))


@pytest.fixture(scope="session")
def trained(drawn_data, made_once):
    """The path of a model of drawn leaves, by recipe."""
    return lambda recipe: made_once(f"{recipe}.leafmodel", lambda path: train([drawn_data], path, Options(recipe)))


@pytest.fixture(scope="session")
def teaching_photos(made_once):
    """Leaves on soil, with a disease that the drawn models do not know."""

    def draw(folder):
        for seed, condition in enumerate(("healthy", "mildew")):
            save(folder / condition, leaves(condition, 8, seed))

    return made_once("teaching_photos", draw)


@pytest.fixture(scope="session")
def taught_model(trained, teaching_photos, made_once):
    base = trained("scout")
    return made_once("taught.leafmodel", lambda path: teach(base, [teaching_photos], path))


@pytest.fixture(scope="session")
def model_path(trained):
    return trained("field")


@pytest.fixture(scope="session")
def model(model_path):
    return load_model(model_path)


@pytest.fixture(scope="session")
def stored(made_once):
    """A folder of models that earlier commits wrote, and of photos that they diagnosed. See stored/write.py."""
    return made_once("stored", partial(shutil.unpack_archive, Path(__file__).parent / "stored/models.tar.xz"))


@pytest.fixture
def rusty_leaf():
    return draw_leaf("rust", np.random.default_rng(7))


@pytest.fixture
def leafwatch(capsys):
    """Runs the command in this process, and returns its exit code, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def hosts(tmp_path, monkeypatch, fresh_cache):
    """Machines to deploy to, from a workstation of its own whose cache holds a stand-in wheel."""
    if SSHD is None:
        pytest.skip("needs sshd: sudo apt install openssh-server")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "workstation"))
    wheel = tmp_path / "ballast-1-py3-none-any.whl"
    wheel.write_bytes(zip_of({"ballast/data": np.random.default_rng(0).bytes(2_000_000)}))
    monkeypatch.setattr("leafwatch_deploy.release.wheels_for", lambda *_: [wheel])
    with closing(SshHosts(tmp_path / "ssh")) as machines:
        yield machines


@pytest.fixture
def fleet(hosts, leafwatch):
    """Runs a command on those machines, and returns its exit code and what it printed."""

    def run(command, *arguments):
        patience = ["--patience", 12] if command in ("deploy", "deploy-hub", "rollback") else []
        code, output, errors = leafwatch(command, "--ssh-config", hosts.config, *patience, *arguments)
        return code, output or errors

    return run


@pytest.fixture
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium: sudo apt install chromium")
    with chromium() as running:
        yield running
