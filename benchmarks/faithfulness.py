"""Whether the field recipe's explanations are true to the model, and whether they point at disease."""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.classifier_accuracy import MODELS, trained
from benchmarks.masks import LESION, coffee_leaves, coffee_mask
from benchmarks.report import Report, sized
from benchmarks.scoring import classifier_at, diagnoser_for
from leafwatch.explanation.lime import explain_pooled, explain_with_package
from leafwatch.explanation.superpixels import find_superpixels
from leafwatch.vision.photos import find_photos, read_photo
from leafwatch.vision.scene import preprocess
from leafwatch_trainer.data.dataset import Photo, read_dataset
from leafwatch_trainer.execution.parallel import map_with_progress
from leafwatch_trainer.training import Options, prepare

_LEAVES = sized(100, 1)
_TOP = 5


def _drops(model_path: Path, path: Path) -> list[float]:
    """How far the label's probability falls when our top, lime's top, or random superpixels are painted out."""
    model, scene = classifier_at(model_path), preprocess(read_photo(path))
    before = model.assess(scene).probabilities
    label, superpixels = int(before.argmax()), find_superpixels(scene)
    rng = np.random.default_rng(0)
    choices = [method(model, superpixels, label).top(_TOP) for method in (explain_pooled, explain_with_package)]
    choices += [rng.permutation(superpixels.count)[:_TOP] for _ in range(10)]
    after = [model.assess(preprocess(superpixels.painted_out(hidden))).probabilities[label] for hidden in choices]
    return [before[label] - probability for probability in (after[0], after[1], np.mean(after[2:]))]


def deletion(report: Report, data: Path) -> None:
    model = trained(data, "plantvillage")
    sick = [path for path in find_photos(data / "plantvillage/test") if "healthy" not in path.parent.name]
    shuffled = (sick[index] for index in np.random.default_rng(0).permutation(len(sick)))
    called_sick = (path for path in shuffled if diagnoser_for(model).diagnose_file(path).status == "diseased")
    leaves = [next(called_sick) for _ in range(_LEAVES)]
    ours, lime, random = np.mean(list(map_with_progress(partial(_drops, model), leaves, model.stem)), axis=0)
    report.heading(f"{model.stem}: mean fall in probability on {_LEAVES} sick test leaves")
    for name, drop in (("our top", ours), ("lime's top", lime), ("random", random)):
        report.row(f"{name} {_TOP} painted out", drop)
    report.row("ours as a share of lime's (%)", 100 * ours / lime, at_least=90)
    report.row("ours over random", ours / random, at_least=3)


def lesion_density(report: Report, data: Path) -> None:
    model_path = MODELS / "sick-or-healthy.leafmodel"
    if not model_path.exists():
        photos = [
            Photo(photo.path, "healthy" if "healthy" in photo.label else "sick", photo.group)
            for photo in read_dataset([data / "plantvillage/train"])[:: sized(4, 1)]
        ]
        prepare(photos, Options("field")).write(model_path)
    model = classifier_at(model_path)
    sick = [leaf_class.healthy for leaf_class in model.classes].index(False)
    densities = []
    for path in coffee_leaves(data):
        scene = preprocess(read_photo(path))
        truth = coffee_mask(path, scene.leaf_mask.shape)
        if (truth == LESION).any():
            superpixels = find_superpixels(scene)
            top = np.isin(superpixels.of_pixel, explain_pooled(model, superpixels, sick).top(_TOP))
            densities.append([(truth[region] == LESION).mean() for region in (top, truth > 0)])
    in_top, in_leaf = np.mean(densities, axis=0)
    report.heading(f"A sick/healthy model of PlantVillage photos, on {len(densities)} coffee leaves with lesions")
    report.row(f"lesion share of the top {_TOP} superpixels (%)", 100 * in_top)
    report.row("lesion share of the whole leaf (%)", 100 * in_leaf)
    report.row("times as dense", in_top / in_leaf, at_least=2)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Models already in {MODELS} are reused.")
    parser.add_argument("data", type=Path)
    data, report = parser.parse_args().data, Report()
    lesion_density(report, data)
    deletion(report, data)
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
