"""Photos from a phone, and teaching from the page, in Chromium at a phone's size."""

import html
import io
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect

from farm import Farm, check_photos, dashboard, fits, info, label_photos, open_page, token
from helpers import daemon, leaves, save, write_config
from leafwatch_dashboard import fields, labels, leaf_checks
from leafwatch_dashboard.model_library import base_models

GPS_TAG, ORIENTATION_TAG = 0x8825, 0x112


@pytest.fixture
def models(trained, tmp_path):
    (tmp_path / "models").mkdir()
    return shutil.copy(trained("scout"), tmp_path / "models")


@pytest.fixture
def hub(broker, models, tmp_path):
    with dashboard(tmp_path, broker.url, "--models", tmp_path / "models") as server:
        yield server


def test_from_a_phones_photos_to_a_changed_answer_on_the_pole_and_back(
    hub, browser, broker, models, teaching_photos, tmp_path
):
    save(tmp_path / "view", leaves("mildew", 4, 7))
    subscriber, page = broker.subscribe(), open_page(browser, hub.url)
    with daemon(write_config(tmp_path, models, "view", broker.url, interval=600)):
        expect(page.locator(".card")).to_be_visible()
        page.get_by_role("link", name="Teach").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download its key").click()
    download.value.save_as(tmp_path / "key")

    def next_answer(model):
        seen = {item["id"] for item in subscriber.json("diagnosis")}
        return subscriber.wait_for("diagnosis", lambda item: item["id"] not in seen and item["model"]["name"] == model)

    alerts = "[alerts]\nmin_frames = 2\nmin_span_seconds = 0"
    config = write_config(tmp_path, models, "view", broker.url, alerts, mqtt="model_key_file = 'key'", interval=1)
    with daemon(config):
        assert next_answer("scout")["label"] != "Simulated___Mildew"
        subscriber.wait_for("alert")
        label_photos(page, sorted(teaching_photos.glob("mildew/*")), "Mildew")
        label_photos(page, sorted(teaching_photos.glob("healthy/*"))[:4], "Healthy")
        assert fits(page)
        page.get_by_role("link", name="Teach", exact=True).click()
        expect(page.locator("#crops")).to_contain_text("8 mildew; 4 healthy")
        page.get_by_role("button", name="Teach and install").click()
        expect(page.locator("#model-north-field")).to_contain_text("Runs scout-taught, made today")
        expect(page.locator(".learnt")).to_contain_text("Of your 8 sick pictures")
        assert (next_answer("scout-taught")["label"], fits(page)) == ("Simulated___Mildew", True)
        assert [item["event"] for item in subscriber.json("alert")].count("cleared") == 0

        check_photos(page, [tmp_path / "view/0.jpg"])
        expect(page.locator(".headline")).to_contain_text("Mildew")
        page.get_by_role("link", name="Teach", exact=True).click()
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#model-north-field")).to_contain_text("Runs scout.")
        assert next_answer("scout")["label"] != "Simulated___Mildew"
    assert page.complaints == []


def phone_photo(kind, size):
    """Taken upright, so stored on its side, with a location."""
    exif = Image.Exif()
    exif[ORIENTATION_TAG], exif.get_ifd(GPS_TAG)[2] = 6, (52.0, 51.0, 7.0)
    picture = Image.fromarray(next(leaves("rust", 1, 5, on_soil=False))).resize(size)
    pillow_heif.register_heif_opener()
    picture.save(file := io.BytesIO(), kind, exif=exif.tobytes(), quality=80, enc_params={"preset": "ultrafast"})
    assert Image.open(file).getexif().get_ifd(GPS_TAG)
    return file.getvalue()


def test_large_and_heic_photos_work_and_lose_their_location_and_the_rest_is_refused(hub, tmp_path):
    visitor, farm = requests.Session(), Farm(tmp_path / "dashboard")
    form = {"token": token(visitor, f"{hub.url}check"), "field_name": "7", "crop": "simulated"}

    def upload(content, **changes):
        files, headers = {"photo": ("<b>leaf.jpg", content)}, {"Accept": "application/json"}
        return visitor.post(f"{hub.url}check", form | changes, files=files, headers=headers)

    for kind, size in (("JPEG", (8160, 6144)), ("HEIF", (1600, 1200))):
        (check_id,) = upload(content := phone_photo(kind, size)).json()["ids"]
        assert upload(content).json()["ids"] == [check_id]
        kept = Image.open(io.BytesIO(visitor.get(f"{hub.url}check/photo/{check_id}.jpg").content))
        assert (kept.height, kept.width < 800, dict(kept.getexif())) == (1024, True, {})
        assert leaf_checks.find(farm.database, check_id).diagnosis.status == "diseased"
    Image.new("1", (10000, 8000)).save(huge := io.BytesIO(), "PNG")
    for refused, words in (
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a photo"),
        (phone_photo("JPEG", (800, 600))[:4000], "truncated"),
        (b"", "empty"),
        (huge.getvalue(), "80 megapixels; the limit is 70"),
        (bytes(40_100_000), "over 40 MB"),
    ):
        assert words in upload(refused).json()["refusals"][0]
    Image.new("RGB", (600, 400)).save(dark := io.BytesIO(), "JPEG")
    (check_id,) = upload(dark.getvalue()).json()["ids"]
    answer = {"token": form["token"], "check": check_id, "label": "Simulated___healthy"}
    assert "will not be used for teaching" in visitor.post(f"{hub.url}check/results?id={check_id}", answer).text
    assert "Is the crop “potato”" in upload(content, field_name="x", crop="potatoe").json()["refusals"][0]
    assert "another crop" in upload(content, crop="coffee").json()["refusals"][0]
    assert upload(content, token="other").status_code == 403
    assert (len(farm.column("SELECT id FROM leaf_checks")), farm.column("SELECT name FROM fields")) == (3, ["7"])
    assert list((tmp_path / "dashboard/scratch").iterdir()) == []


def test_without_a_camera_a_failed_upload_is_repeated_and_a_label_is_one_tap(hub, browser, drawn_data, tmp_path):
    page, name = open_page(browser, hub.url), "ไร่ <i>1</i>"
    page.get_by_role("link", name="Check a leaf").click()
    page.get_by_label("The field's name").fill(name)
    page.get_by_label("Its crop").fill("Simulated")
    (tmp_path / "notes.jpg").write_text("no photo")
    page.get_by_label("Take a photo").set_input_files(drawn_data / "Simulated___rust/000.jpg")
    page.get_by_label("Choose photos").set_input_files(tmp_path / "notes.jpg")
    page.route("**/check", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator("#upload-status")).to_contain_text("did not arrive")
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator("#refusals")).to_contain_text("notes.jpg cannot be used")
    page.get_by_text("See those that arrived").click()
    expect(page.locator(".headline")).to_contain_text("Rust")
    expect(page.locator("article")).to_contain_text(name)
    page.get_by_role("button", name="Yes, that is right").click()
    expect(page.locator(".saved")).to_contain_text("Rust")
    assert (page.locator("article img").evaluate("picture => picture.decode().then(() => true)"), fits(page)) == (
        True,
        True,
    )

    page.get_by_role("link", name="Teach", exact=True).click()
    page.get_by_role("button", name="Teach and install").click()
    expect(page.locator(".outcome")).to_contain_text("Nothing was installed. Teaching takes at least 5")
    page.get_by_role("link", name="Labels", exact=True).click()
    page.get_by_role("link", name="Change").click()
    page.get_by_text("More").click()
    page.get_by_role("button", name="Delete this photo").click()
    expect(page.get_by_label("The field's name")).to_be_visible()
    assert page.complaints == []


def test_labels_that_the_release_stored_appear_and_teach(browser, broker, models, tmp_path):
    """See stored/write_labels.py."""
    shutil.unpack_archive(Path(__file__).parent / "stored/labels.tar.xz", tmp_path)
    save(tmp_path / "later", leaves("mildew", 1, 7))
    with dashboard(tmp_path, broker.url, "--models", tmp_path / "models") as server:
        page = open_page(browser, server.url)
        page.get_by_role("link", name="Labels").click()
        expect(page.locator("article")).to_have_count(7)
        page.get_by_role("link", name="Teach with them").click()
        expect(page.locator("#model-north-field")).to_contain_text("It needs an update")
        page.get_by_role("button", name="Teach and install").click()
        expect(page.locator(".learnt")).to_contain_text("Of your 8 sick pictures of 1 scene")
        check_photos(page, [tmp_path / "later/0.jpg"])
        expect(page.locator(".headline")).to_contain_text("Mildew")


def test_a_crops_labels_serve_all_its_fields_and_no_other(tmp_path):
    farm, models = Farm(tmp_path), base_models(None)
    wheat = next(model for model in models if model.name == "wheat")
    for device in ("north", "south"):
        farm.hear("info", info(model={"name": "wheat", "hash": wheat.hash}), device)
    farm.hear("info", info([], crop="coffee"), "hill")
    garden = fields.find_or_add(farm.database, models, "Garden", "WHEAT")
    for number, (field, label) in enumerate((("north", "Wheat___mildew"), (garden, "healthy"), ("hill", "healthy"))):
        check_id = leaf_checks.add(farm.database, field, np.int8(number).tobytes(), time.time())
        leaf_checks.answer(farm.database, check_id, label, time.time())
    groups = {field.name: field.group for field in fields.all_fields(farm.database, models)}
    assert groups["north"] == groups["south"] == groups["Garden"] != groups["hill"]
    assert {example.field for example in labels.examples_for(farm.database, "Wheat")} == {"north", garden}
    assert {example.field for example in labels.examples_for(farm.database, "Coffee")} == {"hill"}


def test_long_lists_are_paged_and_keep_their_filter(broker, tmp_path):
    farm = Farm(tmp_path / "dashboard")
    garden = fields.find_or_add(farm.database, base_models(None), "Garden", "wheat")
    for number in range(31):
        check_id = leaf_checks.add(farm.database, garden, bytes([number]), number)
        leaf_checks.answer(farm.database, check_id, "healthy", number)
    farm.database.commit()
    with dashboard(tmp_path, broker.url) as server:
        for path in (f"check?field={garden}", "labels?label=healthy"):
            first = requests.get(server.url + path).text
            older = html.unescape(re.search(r'href="/([^"]*)">Older', first)[1])
            second = requests.get(server.url + older).text
            assert (path.partition("?")[2] in older, "page=2" in older) == (True, True)
            assert (">Newer" in first, ">Newer" in second, ">Older" in second) == (False, True, False)
