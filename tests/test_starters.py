import zipfile

import pytest

from helpers import assert_one_sentence, rewrite_model
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.model.model import load_model
from leafwatch.model.starters import find_model
from leafwatch.vision.photos import find_photos


@pytest.mark.parametrize("name", ["wheat", "crops"])
def test_a_starter_is_small_credited_and_loads_without_its_teach_part(name, tmp_path):
    def drop_teach(_, parts):
        for part in [part for part in parts if part.startswith("teach/")]:
            del parts[part]

    with zipfile.ZipFile(find_model(name)) as zipped:
        assert sum(item.compress_size for item in zipped.infolist() if not item.filename.startswith("teach/")) <= 15e6
    assert load_model(rewrite_model(find_model(name), tmp_path / "lean.leafmodel", drop_teach)).manifest.credits


@pytest.mark.parametrize(("name", "folder"), [("wheat", "wheat/test"), ("crops", "plantvillage/test")])
def test_a_starter_answers_its_own_photos_and_declines_others(name, folder, real_photos):
    diagnoser = Diagnoser(load_model(find_model(name)))
    paths = find_photos(real_photos / folder)[::5]
    right = [label == path.parent.name for path in paths if (label := diagnoser.diagnose_file(path).label)]
    assert len(right) >= 0.75 * len(paths)
    assert sum(right) >= 0.97 * len(right)
    assert sum(bool(diagnoser.diagnose_file(path).label) for path in find_photos(real_photos / "not-leaves/test")) <= 2


def test_an_unknown_name_lists_the_starters(leafwatch, tmp_path):
    assert_one_sentence(leafwatch("diagnose", "--model", "barley", tmp_path), "crops, wheat")
