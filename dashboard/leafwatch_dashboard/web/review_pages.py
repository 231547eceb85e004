"""The pages on which a farmer confirms or corrects frames."""

import re
import tempfile
import time

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE
from leafwatch.model.manifest import LeafClass
from leafwatch.wording import class_key, condition_words
from leafwatch_dashboard import reviews
from leafwatch_dashboard.database import transaction
from leafwatch_dashboard.devices import Device
from leafwatch_dashboard.tile_export import write_tiles
from leafwatch_dashboard.web.context import database, device_or_404, farm
from leafwatch_dashboard.web.times import zone

pages = Blueprint("review", __name__)
_NEW_NAME = re.compile(r"[^\W_][\w '()\u0300-\u0dff-]{0,59}")


def _choices(device: Device, shown: reviews.Frame) -> list[LeafClass]:
    labels = reviews.own_labels(database(), device.id)
    crop_is_named = len({item.crop for item in device.classes}) == 1 and shown.report.label != HEALTHY
    if not (crop_is_named and any(item.healthy for item in device.classes)):
        labels.append(HEALTHY)
    known = {item.label for item in device.classes}
    others = [
        LeafClass(label, None, class_key(condition_words(label)) == HEALTHY)
        for label in dict.fromkeys([*labels, UNKNOWN_CAUSE])
        if label not in known
    ]
    return sorted(
        [*device.classes, *others], key=lambda item: (item.label == UNKNOWN_CAUSE, item.crop or "~", not item.healthy)
    )


@pages.post("/camera/<device_id>/review")
def start(device_id: str) -> ResponseReturnValue:
    device = device_or_404(device_id)
    with transaction(database()):
        reviews.want_more(database(), device.id, time.time())
    return redirect(url_for(".waiting", device_id=device.id))


@pages.get("/camera/<device_id>/review")
def waiting(device_id: str) -> ResponseReturnValue:
    device = device_or_404(device_id)
    if ready := reviews.next_ready(database(), device.id):
        return redirect(url_for(".frame", device_id=device.id, diagnosis=ready))
    counts, last = reviews.stage_counts(database(), device.id), reviews.last_answer(database(), device.id)
    return render_template("review_waiting.html", device=device, counts=counts, last=last)


@pages.route("/camera/<device_id>/review/<diagnosis>", methods=["GET", "POST"])
def frame(device_id: str, diagnosis: str) -> ResponseReturnValue:
    device = device_or_404(device_id)
    shown = reviews.load_frame(database(), device, diagnosis) or abort(404, "That picture is no longer here.")
    choices, ticked = _choices(device, shown), set(request.form.getlist("tile", type=int))
    if request.method == "POST":
        try:
            _answer(device, shown, choices, ticked)
            return start(device_id)
        except ValueError as mistake:
            flash(str(mistake))
    return render_template(
        "review.html",
        device=device,
        frame=shown,
        choices=choices,
        ticked=ticked,
        many_crops=len({item.crop for item in device.classes}) > 1,
        counts=reviews.stage_counts(database(), device.id),
        last=reviews.last_answer(database(), device.id),
    )


def _answer(device: Device, shown: reviews.Frame, choices: list[LeafClass], ticked: set[int]) -> None:
    chosen = None
    if "skip" not in request.form:
        picked = request.form.get("label")
        chosen = next((item for item in choices if item.label == picked), None) or _named_class(device, shown, choices)
    boxes = [box for number, box in enumerate(shown.boxes) if number in ticked]
    if chosen and not boxes:
        if not chosen.healthy and len(shown.boxes) > 1:
            raise ValueError("First tap the squares that show it, then its name.")
        boxes = shown.boxes
    reviews.answer(database(), device.id, shown.report.id, chosen.label if chosen else None, boxes, time.time())


def _named_class(device: Device, shown: reviews.Frame, choices: list[LeafClass]) -> LeafClass:
    name = " ".join(request.form.get("name", "").replace("_", " ").split())
    if not _NEW_NAME.fullmatch(name):
        raise ValueError("Give it a short name, in letters and digits.")
    crops = {item.crop for item in device.classes}
    crop = crops.pop() if len(crops) == 1 else request.form.get("crop") if request.form.get("crop") in crops else None
    for item in choices:
        spellings = {class_key(condition_words(item.label)), class_key(farm().advice.name(item.label))}
        crop_fits = item.crop == crop or (item.crop is None and item.label != HEALTHY)
        if class_key(name) in spellings and crop_fits:
            return item
    return LeafClass(f"{crop}___{name.replace(' ', '_')}" if crop else name, crop, class_key(name) == "healthy")


@pages.get("/reviewed.zip")
def export() -> Response:
    device = device_or_404(request.args["camera"]).id if "camera" in request.args else None
    file = tempfile.TemporaryFile(dir=farm().settings.state_dir)  # noqa: SIM115  # the response closes it
    write_tiles(database(), device, zone(), file)
    file.seek(0)
    return send_file(file, "application/zip", as_attachment=True, download_name=f"reviewed-{device or 'all'}.zip")
