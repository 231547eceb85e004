"""The names that a page offers for a picture, and what a tap or a typed name means."""

from collections.abc import Sequence
from dataclasses import dataclass

from flask import request

from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE
from leafwatch.model.manifest import LeafClass
from leafwatch_dashboard import label_names, labels
from leafwatch_dashboard.web.context import database, farm


@dataclass(frozen=True)
class NameQuestion:
    """Is it a new name, or one of these?"""

    name: str
    similar: list[LeafClass]


def choices_for(classes: Sequence[LeafClass], crop: str | None, said: str | None) -> list[LeafClass]:
    """The model's names, and those that were given anywhere on this crop. `said` is the model's own answer."""
    names = [*(item.label for item in classes), *sorted({item.label for item in labels.examples_for(database(), crop)})]
    known = [label_names.class_of(label, classes) for label in dict.fromkeys(names)]
    has_healthy = any(item.healthy for item in classes)
    more = [HEALTHY, UNKNOWN_CAUSE] if not crop or not has_healthy or said == HEALTHY else [UNKNOWN_CAUSE]
    if crop and not has_healthy:  # the plain one serves
        known = [item for item in known if not item.healthy]
    every = {item.label: item for item in (*known, *map(label_names.class_of, more))}
    return sorted(every.values(), key=lambda item: (item.label == UNKNOWN_CAUSE, item.crop or "~", not item.healthy))


def chosen(label: str | None, choices: Sequence[LeafClass], crop: str | None) -> LeafClass | NameQuestion:
    """The tapped label, or else the form's name. Raises a ValueError that says what to change."""
    if tapped := next((item for item in choices if item.label == label), None):
        return tapped
    name, advice = label_names.typed_name(request.form.get("name", "")), farm().advice
    crop = crop or next((item.crop for item in choices if item.crop == request.form.get("crop")), None)
    if same := label_names.same_class(name, crop, choices, advice):
        return same
    new = label_names.new_class(name, crop)
    if request.form.get("new_name") == name or new.healthy:
        return new
    return NameQuestion(name, label_names.similar_classes(name, crop, choices, advice))
