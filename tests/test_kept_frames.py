import shutil
import uuid
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace

from helpers import diagnosis_of
from leafwatch.daemon.kept_frames import KeptFrames
from leafwatch.problems import Problems

DAY = 86400
NOISE = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)


def keep(frames, now, diagnosis, raises=False):
    diagnosis_id = uuid.uuid4().hex
    frames.keep(now, NOISE, diagnosis_id, frames.season_sort(now, diagnosis, alerting=False, raises=raises))
    return diagnosis_id


def test_the_sample_covers_the_whole_season_within_the_cap(tmp_path):
    frames, unsure = KeptFrames(tmp_path / "frames", 80_000, Problems()), {}
    alert = keep(frames, 0, diagnosis_of("diseased", "rust"), raises=True)
    for now in range(0, 120 * DAY, 5 * 3600):
        unsure[now] = keep(frames, now, diagnosis_of("unsure"))
        healthy = keep(frames, now + 600, diagnosis_of("healthy"))
    assert sum(path.stat().st_size for path in tmp_path.glob("frames/*/*")) <= 80_000
    assert frames.find(alert)
    assert frames.find(healthy)
    days = [now / DAY for now, diagnosis_id in unsure.items() if frames.find(diagnosis_id)]
    assert np.diff([0, *days, 120]).max() < 10


def test_frames_without_candidates_are_sampled_unless_they_are_too_far(tmp_path):
    frames = KeptFrames(tmp_path / "frames", 10**6, Problems())

    def sort(status, label=None, code=None):
        diagnosis = replace(diagnosis_of(status, label), candidates=(), reason_code=code)
        return frames.season_sort(0, diagnosis, alerting=True, raises=False)

    sorts = [sort("diseased", "unknown_cause"), sort("healthy", "healthy"), sort("unsure", code="faint_symptoms")]
    assert len(set(sorts) - {None}) == 3
    assert sort("unsure", code="too_far") is None


def test_recent_frames_give_way_on_a_full_disk(tmp_path, monkeypatch):
    problems = Problems()
    frames = KeptFrames(tmp_path / "frames", 10**6, problems)
    sampled, recent = keep(frames, 0, diagnosis_of("unsure")), keep(frames, 1, diagnosis_of("healthy"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5))
    latest = keep(frames, 2, diagnosis_of("healthy"))
    assert [bool(frames.find(kept)) for kept in (sampled, recent, latest)] == [True, False, False]
    assert "free some space" in problems.current()["disk"]
