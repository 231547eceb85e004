import csv
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from farm import dashboard, open_page
from helpers import assert_one_sentence, daemon, write_config
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.model.model import load_model
from leafwatch.simulation import draw_leaf
from leafwatch_dashboard.tile_export import folder_name
from leafwatch_export.deploy.parts import model_part
from leafwatch_trainer.augmentation import recompress


def leaves(condition, count, seed, on_soil=True):
    """The model knows leaves on a bench, and no mildew."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        rgb = draw_leaf("rust" if condition == "mildew" else condition, rng, on_soil)
        if condition == "mildew":
            rgb = np.where((rgb[..., :1] > rgb[..., 1:2] + 50.0), np.uint8(230), rgb)
        yield recompress(rgb, 90)  # as a camera gives it


def save(folder, pictures):
    folder.mkdir(parents=True, exist_ok=True)
    for number, rgb in enumerate(pictures):
        Image.fromarray(rgb).save(folder / f"{number}.jpg", quality=92)


def labels(path, condition, on_soil=True):
    diagnoser = Diagnoser(load_model(path))
    return [diagnoser.diagnose(rgb, "").label for rgb in leaves(condition, 20, 99, on_soil)]


def test_a_healthy_spring_then_a_new_disease(model_path, tmp_path, leafwatch):
    spring, summer = tmp_path / "spring.leafmodel", tmp_path / "summer.leafmodel"
    assert labels(model_path, "healthy").count("Simulated___healthy") == 0
    save(tmp_path / "field/Healthy", leaves("healthy", 15, 1))
    code, output, errors = leafwatch("teach", "--model", model_path, tmp_path / "field", "--out", spring)
    assert (code, "little or no disease" in output) == (0, True), output + errors
    assert labels(spring, "healthy").count("Simulated___healthy") >= 10
    for disease in ("rust", "blight", "mildew"):
        assert "Simulated___healthy" not in labels(spring, disease)
    assert_one_sentence(
        leafwatch("teach", "--model", spring, tmp_path / "field", "--out", summer), "already been taught"
    )

    save(tmp_path / "june/mildew", leaves("mildew", 15, 2))
    code, output, errors = leafwatch("teach", "--model", spring, tmp_path / "june", "--out", summer)
    assert (code, "New class: Simulated___mildew" in output) == (0, True), output + errors
    assert labels(summer, "mildew").count("Simulated___mildew") >= 10
    assert labels(summer, "healthy").count("Simulated___healthy") >= 10
    assert labels(summer, "rust", on_soil=False).count("Simulated___rust") >= 15

    (shipped := tmp_path / "shipped.leafmodel").write_bytes(model_part(summer).content)
    assert labels(shipped, "mildew") == labels(summer, "mildew")
    assert_one_sentence(leafwatch("teach", "--model", shipped, tmp_path / "june", "--out", summer), "lacks its teach/")


def test_wrong_labels_write_no_model(model_path, tmp_path, leafwatch):
    save(tmp_path / "swapped/healthy", leaves("rust", 25, 1, on_soil=False))
    save(tmp_path / "swapped/rust", leaves("healthy", 25, 2, on_soil=False))
    out = shutil.copy(model_path, tmp_path / "mine.leafmodel")
    result = leafwatch("teach", "--model", out, tmp_path / "swapped", "--out", out)
    assert_one_sentence(result, "No model was written", "check the labels")
    assert out.read_bytes() == model_path.read_bytes()


def test_what_cannot_be_taught_says_why(trained, tmp_path, leafwatch):
    save(tmp_path / "few/healthy", leaves("healthy", 2, 1))
    for recipe, words in (("field", "at least 5"), ("ildd", "field recipe")):
        assert_one_sentence(
            leafwatch("teach", "--model", trained(recipe), tmp_path / "few", "--out", tmp_path / "m.leafmodel"), words
        )


@pytest.mark.parametrize("label", ["../../etc", "=1+1", "a\\b", "", "x" * 999])
def test_a_label_makes_one_harmless_folder(label):
    name = folder_name(label)
    assert (name[0] in ".=", "/" in name, "\\" in name, len(name) > 255) == (False,) * 4


def test_from_a_correction_in_the_browser_to_a_changed_answer(browser, broker, model_path, tmp_path, leafwatch):
    """Each frame has three mildewed tiles above three healthy ones."""
    sick, well = (iter(leaves(condition, 90, 1)) for condition in ("mildew", "healthy"))
    frames = [np.vstack([np.hstack([next(row) for _ in range(3)]) for row in (sick, well)]) for _ in range(30)]
    save(tmp_path / "spring", frames[:20])
    save(tmp_path / "later", frames[20:])
    subscriber = broker.subscribe()
    with dashboard(tmp_path, broker.url) as server:
        page = open_page(browser, server.url)
        with daemon(write_config(tmp_path, model_path, "spring", broker.url, interval=3)):
            assert {item["status"] for item in subscriber.diagnoses(at_least=6)} == {"unsure"}
            page.locator(".card", has_text="Still learning this field").click()
            page.get_by_role("button", name="Teach this camera").click()
            page.get_by_role("button", name="Rust").click()
            expect(page.get_by_role("status")).to_contain_text("First tap the squares")
            for number in range(6):
                for square in (1, 2, 3) if number < 4 else (4, 5, 6):
                    page.get_by_label(f"Square {square}").check()
                if number == 0:
                    page.get_by_text("Something else").click()
                    page.get_by_label("Its name").fill("mildew")
                    page.get_by_label("Its name").press("Enter")
                else:
                    page.get_by_role("button", name="Mildew" if number < 4 else "Healthy").click()
                expect(page.get_by_text(f"You have labelled {number + 1} pic")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_text("Download for teaching").click()
        download.value.save_as(reviewed := tmp_path / "reviewed.zip")
        with zipfile.ZipFile(reviewed) as zipped:
            rows = list(csv.DictReader(zipped.read("groups.csv").decode("utf-8-sig").splitlines()))
        marked = [row["path"] for row in rows if row["path"].startswith("Simulated___mildew/")]
        assert (len(rows), len(marked), all(path.endswith("_0.png") for path in marked)) == (18, 12, True)
        assert all(row["group"].endswith("_north-field") for row in rows)

        code, output, errors = leafwatch("teach", "--model", model_path, reviewed, "--out", tmp_path / "ours.leafmodel")
        assert code == 0, output + errors
        with daemon(write_config(tmp_path, "ours.leafmodel", "later", broker.url, interval=1)):
            page.goto(server.url)
            expect(page.locator(".card")).to_contain_text("Possible mildew")
    assert page.complaints == []
