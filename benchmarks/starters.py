"""What goes into the starter models. Run as a script, it rebuilds them."""

import sys
from pathlib import Path

from leafwatch.model.starters import STARTERS_FOLDER
from leafwatch.vision.photos import find_photos
from leafwatch_trainer.dataset import Photo, describe_classes, read_dataset
from leafwatch_trainer.training import Options, Prepared, prepare

_NOT_LEAVES = "Photos without leaves: Pandian and Geetharamani 2019 (CC0); Ajayi 2018 (CC BY 4.0)"
_WHEAT_CREDITS = (
    "Wheat photos: Safarijalal, Alborzi and Najafi 2022, arXiv:2206.15042 (no licence found)",
    "Further wheat photos: Getachew 2021 (CC BY 4.0) and six other public sets (no licence found); some model-labelled",
    _NOT_LEAVES,
)
_CROPS_CREDITS = (
    "PlantVillage: Hughes, Salathé and Mohanty, github.com/spMohanty/PlantVillage-Dataset (CC BY-SA 3.0)",
    "PlantDoc: Singh, Jain, Jain, Kayal, Kumawat and Batra 2020, github.com/pratikkayal/PlantDoc-Dataset (CC BY 4.0)",
    _NOT_LEAVES,
)


def prepare_wheat(data: Path) -> Prepared:
    photos = read_dataset([data / "wheat/train", data / "wheat/elsewhere"])
    return prepare(photos, Options(credits=_WHEAT_CREDITS), find_photos(data / "not-leaves/train"))


def outdoor_labels(outdoors: list[Photo]) -> set[str]:
    """The classes of crops seen outdoors both healthy and sick. For others, "outdoors" would be the label."""
    classes = describe_classes({photo.label for photo in outdoors})
    complete = {item.crop for item in classes if item.healthy} & {item.crop for item in classes if not item.healthy}
    return {item.label for item in classes if item.crop in complete}


def prepare_crops(data: Path) -> Prepared:
    outdoors = read_dataset([data / "plantdoc/train"])
    usable = outdoor_labels(outdoors)
    photos = read_dataset([data / "plantvillage/train"]) + [photo for photo in outdoors if photo.label in usable]
    unsure = [photo.path for photo in outdoors if photo.label not in usable] + find_photos(data / "not-leaves/train")
    return prepare(photos, Options(credits=_CROPS_CREDITS), unsure)


if __name__ == "__main__":
    for name, prepare_starter in (("wheat", prepare_wheat), ("crops", prepare_crops)):
        print(name, prepare_starter(Path(sys.argv[1])).write(STARTERS_FOLDER / f"{name}.leafmodel").scores)
