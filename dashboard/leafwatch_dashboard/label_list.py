"""What the zip of labels says about itself, beside its class folders."""

from msgspec import Struct

LABEL_LIST_FILE = "lessons.json"


class LabelList(Struct):
    version: int = 1
    fields: list[str] = []  # the zip holds every label that these have now
    field_of_file: dict[str, str] = {}
    label_of_folder: dict[str, str] = {}  # a folder's name cannot hold every character
