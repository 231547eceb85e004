"""The pages on which a farmer confirms or corrects frames."""

import tempfile
import time
from dataclasses import dataclass

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from leafwatch.model.manifest import LeafClass
from leafwatch_dashboard import label_names, labels, reviews
from leafwatch_dashboard.database import transaction
from leafwatch_dashboard.devices import Device
from leafwatch_dashboard.tile_export import left_out_squares, write_tiles
from leafwatch_dashboard.web import label_choices
from leafwatch_dashboard.web.context import database, device_or_404, farm
from leafwatch_dashboard.web.label_choices import NameQuestion
from leafwatch_dashboard.web.times import zone

pages = Blueprint("review", __name__)


@dataclass(frozen=True)
class HealthyQuestion:
    """Ticks usually mean sick leaves. Does "Healthy" mean only these squares?"""

    label: str


@pages.post("/camera/<device_id>/review")
def start(device_id: str) -> ResponseReturnValue:
    device = device_or_404(device_id)
    with transaction(database()):
        reviews.want_more(database(), device.id, time.time())
    return redirect(url_for(".waiting", device_id=device.id))


@pages.get("/camera/<device_id>/review")
def waiting(device_id: str) -> ResponseReturnValue:
    device, now = device_or_404(device_id), time.time()
    if ready := reviews.next_ready(database(), device.id, now):
        return redirect(url_for(".frame", device_id=device.id, diagnosis=ready))
    cause, gone = (
        device.health and device.health.problems.get("photos"),
        reviews.lately_gone(database(), device.id, now),
    )
    if gone and not cause:  # others may still be there
        with transaction(database()):
            reviews.want_more(database(), device.id, now)
    counts = reviews.stage_counts(database(), device.id)
    return render_template("review_waiting.html", device=device, counts=counts, gone=gone, cause=cause)


@pages.route("/camera/<device_id>/review/<diagnosis>", methods=["GET", "POST"])
def frame(device_id: str, diagnosis: str) -> ResponseReturnValue:
    device = device_or_404(device_id)
    shown = reviews.load_frame(database(), device, diagnosis) or abort(404, "That picture is no longer here.")
    choices = label_choices.choices_for(device.classes, device.crop, shown.report.label)
    ticked, question = shown.saved_squares, None
    if request.method == "POST":
        ticked = set(request.form.getlist("tile", type=int)) & set(range(len(shown.boxes)))
        try:
            if not (question := _answer(device, shown, choices, ticked)):
                was_changed = shown.saved_label and request.form.get("saved_label")
                return redirect(url_for("labels.page")) if was_changed else start(device_id)
        except ValueError as mistake:
            flash(str(mistake))
    elif (
        shown.saved_label
        and label_names.class_of(shown.saved_label, choices).healthy
        and len(ticked) == len(shown.boxes)
    ):
        ticked = set()
    return render_template(
        "review.html",
        device=device,
        frame=shown,
        choices=choices,
        ticked=ticked,
        question=question,
        counts=reviews.stage_counts(database(), device.id),
    )


def _answer(
    device: Device, shown: reviews.Frame, choices: list[LeafClass], ticked: set[int]
) -> NameQuestion | HealthyQuestion | None:
    """Saves the answer, unless it leaves a question."""
    form, advice = request.form, farm().advice
    if "skip" in form:
        reviews.skip(database(), device.id, shown.report.id, time.time())
        return None
    picked = form.get("label") or form.get("only_ticked") or form.get("whole")
    chosen = label_choices.chosen(picked, choices, device.crop)
    if isinstance(chosen, NameQuestion):
        return chosen
    if shown.saved_label not in (None, chosen.label, form.get("saved_label")):
        raise ValueError(
            f"Someone has just labelled this “{advice.name(shown.saved_label)}”. To change that, answer again."
        )
    if chosen.healthy and ticked and not form.keys() & {"only_ticked", "whole"}:
        return HealthyQuestion(chosen.label)
    if not chosen.healthy and not ticked and len(shown.boxes) > 1:
        raise ValueError("First tap the squares that show it, then its name.")
    squares = sorted(ticked) if ticked and "whole" not in form else range(len(shown.boxes))
    boxes = [shown.boxes[number] for number in squares]
    reviews.answer(database(), device.id, shown.report.id, chosen.label, boxes, time.time())
    for words, count in left_out_squares(shown.jpeg, boxes, chosen.healthy).items():
        flash(f"Saved. {count} of the {len(boxes)} squares will not be used for teaching: {words}.")
    return None


@pages.get("/reviewed.zip")
def export() -> Response:
    device = device_or_404(request.args["camera"]).id if "camera" in request.args else None
    file = tempfile.TemporaryFile(dir=farm().settings.state_dir)  # noqa: SIM115  # the response closes it
    examples = [example for example in labels.all_examples(database()) if device in (None, example.field)]
    every = "SELECT id FROM devices UNION SELECT id FROM fields"
    write_tiles(
        database(), examples, [device] if device else [row[0] for row in database().execute(every)], zone(), file
    )
    file.seek(0)
    return send_file(file, "application/zip", as_attachment=True, download_name=f"reviewed-{device or 'all'}.zip")
