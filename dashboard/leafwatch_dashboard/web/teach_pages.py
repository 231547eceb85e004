"""The page with "Teach and install", and "Undo"."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from leafwatch.mqtt.model_orders import device_key
from leafwatch_dashboard import labels, model_orders, teachings
from leafwatch_dashboard.database import transaction
from leafwatch_dashboard.fields import Field
from leafwatch_dashboard.model_status import ModelStatus, model_status
from leafwatch_dashboard.teachings import Group, Teaching
from leafwatch_dashboard.web.context import all_fields, database, device_or_404, farm

pages = Blueprint("teach", __name__, url_prefix="/teach")


@dataclass(frozen=True)
class CropSection:
    fields: list[tuple[Field, ModelStatus | None]]
    counts: Counter[str]  # of pictures, by label
    latest: Teaching | None
    current: Teaching | None
    has_new_labels: bool


def _groups() -> dict[Group, list[Field]]:
    groups = defaultdict(list)
    for field in all_fields():
        groups[field.group].append(field)
    return groups


def _section(group: Group, fields: list[Field]) -> CropSection:
    examples, current = labels.examples_for(database(), fields[0].crop), teachings.current(database(), group)
    return CropSection(
        [(field, model_status(database(), field, field.device) if field.device else None) for field in fields],
        Counter(example.label for example in examples),
        teachings.latest(database(), group),
        current,
        labels.digest(examples) != (current.label_digest if current else labels.digest([])),
    )


@pages.get("")
def page() -> str:
    return render_template("teach.html", sections=[_section(*item) for item in _groups().items()])


@pages.post("/<field_id>/<any(install, undo):action>")
def change(field_id: str, action: str) -> ResponseReturnValue:
    found = (item for item in _groups().items() if any(field.id == field_id for field in item[1]))
    group, fields = next(found, None) or abort(404, "There is no such field.")
    with transaction(database()):
        if action == "undo":
            if teachings.undo(database(), group, request.args.get("teaching", 0, type=int)):
                model_orders.order_for(database(), fields, time.time())
            else:
                flash("Nothing was undone: the model has changed since you saw it.")
        elif _section(group, fields).has_new_labels:
            teachings.begin(database(), group, time.time())
        else:
            model_orders.order_for(database(), fields, time.time())
    return redirect(url_for(".page", _anchor=f"crop-{fields[0].id}"))


@pages.post("/<device_id>/key")
def key(device_id: str) -> Response:
    """For a camera that was set up by hand."""
    device = device_or_404(device_id)
    headers = {"Content-Disposition": f'attachment; filename="{device.id}.model-key"', "Cache-Control": "no-store"}
    return Response(device_key(farm().receiver.model_key, device.id), mimetype="text/plain", headers=headers)
