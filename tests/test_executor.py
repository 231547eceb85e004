"""The cache and the cluster."""

import os
import shutil
import signal
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from distributed import Client, LocalCluster

from helpers import assert_one_sentence, free_port, leaves, save, wait_until
from leafwatch.model.encoder import Encoder
from leafwatch.vision.patches import to_input
from leafwatch.vision.photos import read_photo
from leafwatch_trainer.data.fingerprints import fingerprint
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.execution.jobs import Job
from leafwatch_trainer.fitting import extraction
from leafwatch_trainer.training import Options, train


@pytest.fixture
def cache(tmp_path, model_path, fresh_cache):
    """An empty one."""
    return tmp_path / "cache/leafwatch/features.sqlite"


def test_an_interrupted_run_resumes_and_a_second_extracts_nothing(cache, drawn_data, model_path, tmp_path, monkeypatch):
    out, calls = tmp_path / "m.leafmodel", []

    def interrupted(*job, real=extraction._extract):
        calls.append(job)
        if len(calls) == 50:
            raise KeyboardInterrupt
        return real(*job)

    monkeypatch.setattr(extraction, "_extract", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train([drawn_data], out, Options("field"))
    train([drawn_data], out, Options("field"), resumed := Executor())
    assert 0 < resumed.computed["Features"] == len(calls) - 50 < 60

    moved = shutil.copytree(drawn_data, tmp_path / "moved")
    train([moved], out, Options("field"), again := Executor())
    assert again.computed.total() == 0
    assert out.read_bytes() == model_path.read_bytes()


def test_the_cache_goes_by_content_and_recipe(cache, drawn_data, tmp_path):
    data = shutil.copytree(drawn_data, tmp_path / "data")

    def extracted(recipe):
        train([data], tmp_path / "m.leafmodel", Options(recipe), executor := Executor())
        return executor.computed["Features"]

    assert extracted("wheat-rf") == 90
    with (data / "Simulated___rust/000.jpg").open("ab") as photo:
        photo.write(b"changed")
    (data / "Simulated___rust/001.jpg").rename(data / "Simulated___blight/relabelled.jpg")
    assert (extracted("wheat-rf"), extracted("ildd")) == (1, 90)
    cache.write_bytes(b"rubbish" * 1000)
    assert extracted("wheat-rf") == 90


def test_results_that_another_run_trims_from_the_cache_are_made_again(cache, drawn_data):
    paths = sorted(drawn_data.glob("*/*.jpg"))[:6]
    jobs = [Job((path,)) for path in paths]
    list(Executor().results("Audit", fingerprint, "", jobs[::2]))
    results = Executor().results("Audit", fingerprint, "", jobs)
    first = next(results)
    with closing(sqlite3.connect(cache, isolation_level=None)) as database:
        database.execute("DELETE FROM results")
    for path, result in zip(paths, [first, *results], strict=True):
        assert (result["miniature"] == fingerprint(path)["miniature"]).all()


def stored(cache):
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{cache.as_uri()}?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM results").fetchone()[0]
    return 0


@pytest.mark.parametrize("kills_a_worker", [False, True])
def test_a_cluster_gives_the_same_model(kills_a_worker, cache, drawn_data, model_path, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        pids, executor = client.run(os.getpid), Executor(cluster.scheduler_address)
        training = pool.submit(train, [drawn_data], tmp_path / "m.leafmodel", Options("field"), executor)
        if kills_a_worker:
            # The audit and the dictionary store 90 results each, and then the features begin.
            busy = wait_until(
                lambda: stored(cache) >= 180 and [name for name, tasks in client.processing().items() if tasks], "work"
            )
            os.kill(pids[busy[0]], signal.SIGKILL)
        training.result()
        assert (set(client.run(os.getpid).values()) != set(pids.values())) == kills_a_worker
    assert (tmp_path / "m.leafmodel").read_bytes() == model_path.read_bytes()


def test_a_scout_encodes_each_photo_once_and_a_cluster_gives_the_same(cache, tmp_path, monkeypatch):
    for seed, condition in enumerate(("healthy", "rust", "blight")):  # on a bench, drawn leaves are near copies
        save(tmp_path / "few" / condition, leaves(condition, 5, seed))
    encoded, encode = Counter(), Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda self, rgb: encoded.update([rgb.tobytes()]) or encode(self, rgb))
    train([tmp_path / "few"], tmp_path / "here.leafmodel", Options())
    assert [encoded[to_input(read_photo(path)).tobytes()] for path in tmp_path.glob("few/*/*")] == [1] * 15
    cache.unlink()
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        train([tmp_path / "few"], tmp_path / "there.leafmodel", Options(), used := Executor(cluster.scheduler_address))
    assert used.computed["Features"] == 15
    assert (tmp_path / "there.leafmodel").read_bytes() == (tmp_path / "here.leafmodel").read_bytes()


def test_a_wrong_cluster_address_gets_one_sentence(cache, drawn_data, tmp_path, leafwatch):
    result = leafwatch(
        "train", drawn_data, "--out", tmp_path / "m.leafmodel", "--cluster", f"tpc://127.0.0.1:{free_port()}"
    )
    assert_one_sentence(result, "Dask cluster")
