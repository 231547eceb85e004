"""The teaching set: labelled photos and their features. A taught model carries it, so that more can be added later."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

import msgspec
import numpy as np
from msgspec import Struct

from leafwatch.arrays import Ints, Mask
from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE
from leafwatch.model.archive import Archive
from leafwatch.model.manifest import LeafClass
from leafwatch_export.model_file import array_parts
from leafwatch_trainer.fitting.moments import NO_CLASS
from leafwatch_trainer.fitting.scout.features import Views

TEACHING_SET_FOLDER = "teach/lessons"
_LIST_PART = f"{TEACHING_SET_FOLDER}/list.json"


class TeachingExample(Struct, frozen=True):
    number: int  # from the photo's content, so one that is taught again is recognised
    label: LeafClass
    scene: int  # shared by photos that are no independent examples, such as one camera's tiles of one day
    field: str | None = None  # if it came from the hub


@dataclass(frozen=True)
class TeachingSet:
    examples: dict[int, TeachingExample]  # by number
    views: Views  # their label is 0 if they show their photo's class; see `labelled_views`

    @classmethod
    def stored_in(cls, archive: Archive) -> Self | None:
        if _LIST_PART not in archive.parts:
            return None
        examples = msgspec.json.decode(archive.parts[_LIST_PART], type=list[TeachingExample])
        return cls({example.number: example for example in examples}, Views(**archive.arrays(TEACHING_SET_FOLDER)))

    def parts(self) -> dict[str, bytes]:
        views = asdict(self.views) | {"descriptors": self.views.descriptors.astype(np.float16)}
        return array_parts(TEACHING_SET_FOLDER, views) | {_LIST_PART: msgspec.json.encode(list(self.examples.values()))}

    def replacing(self, earlier: Self | None, fields: Collection[str]) -> Self:
        """These examples, and the earlier ones that they leave standing. They are all that `fields` have now."""
        older = earlier.examples if earlier else {}
        kept = {n: example for n, example in older.items() if n not in self.examples and example.field not in fields}
        views = self.views
        if earlier and kept:
            views = Views.joined([views, earlier.views.rows(np.isin(earlier.views.photo_numbers, list(kept)))])
        # In one order however they came, so that the same examples give the same model.
        views = views.rows(np.argsort(views.photo_numbers, kind="stable"))
        return type(self)(dict(sorted((self.examples | kept).items())), views)

    def classes_after(self, known: Sequence[LeafClass]) -> tuple[LeafClass, ...]:
        given = {example.label.label: example.label for example in self.examples.values()}
        added = given.keys() - {item.label for item in known} - {HEALTHY, UNKNOWN_CAUSE}
        return (*known, *(given[label] for label in sorted(added if self.names_a_disease else ())))

    @property
    def names_a_disease(self) -> bool:
        """Without that, the cause head would only learn that these scenes are always healthy."""
        return any(not item.label.healthy and item.label.label != UNKNOWN_CAUSE for item in self.examples.values())

    @property
    def scenes(self) -> Ints:
        return np.array([self.examples[number].scene for number in self.views.photo_numbers.tolist()])

    @property
    def has_unknown_cause(self) -> Mask:
        return np.array([self.examples[n].label.label == UNKNOWN_CAUSE for n in self.views.photo_numbers.tolist()])

    def labelled_views(self, classes: Sequence[LeafClass]) -> Views:
        places = {item.label: place for place, item in enumerate(classes)}
        labels = [places.get(self.examples[n].label.label, NO_CLASS) for n in self.views.photo_numbers.tolist()]
        return replace(self.views, labels=np.where(self.views.labels == NO_CLASS, NO_CLASS, labels))
