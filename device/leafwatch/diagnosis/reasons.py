"""Why a picture gets no answer: a stable code for programs, and the words for people."""

from dataclasses import dataclass

WORDS = {
    "unreadable": "{cause}",
    "too_many_tiles": "tiles of {pixels} pixels make over {limit} of this picture; use larger tiles",
    "too_small": "the picture is under {pixels} pixels across",
    "too_dark": "the picture is too dark",
    "too_bright": "the picture is too bright",
    "grey": "the picture is grey, and disease shows in colour",
    "colour_cast": "the picture has a heavy {colour} cast",
    "blurred": "the picture is blurred",
    "no_leaf": "no green leaf is in view",
    "too_far": "the leaves are too far away to judge; move the camera closer",
    "little_green": "most of the view is dead or ripe plants, or bare soil",
    "hidden_plant": "only {judged} of {tiles} leaf tiles are clear enough to judge",
    "faint_symptoms": "there may be symptoms, but they are too faint to be sure",
    "few_sick_tiles": "{sick} of {tiles} leaf tiles look sick, too few to be sure",
    "suspect_tiles": "{suspects} of {tiles} leaf tiles may be sick",
    "unfamiliar": "it is unlike the photos that the model was trained on",
    "no_clear_match": "no condition is a clear enough match",
    "other_crop": "it looks like another crop, not {crop}",
    "one_sided_crop": "the model has seen no {missing} {crop} to compare it with",
    "mixed_diseases": "several tiles look sick, but not with the same disease",
    "mixed_crops": "the tiles look like different crops",
}


@dataclass(frozen=True)
class Reason:
    code: str
    words: str

    def of_most_tiles(self, answered: int, tiles: int) -> "Reason":
        return Reason(self.code, f"only {answered} of {tiles} leaf tiles could be answered: {self.words}")


def because(code: str, **details: object) -> Reason:
    return Reason(code, WORDS[code].format(**details))
