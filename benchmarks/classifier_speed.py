"""The speed of the recipes field and ildd, as ratios measured side by side on one thread."""

import os

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}  # read at import

import argparse
import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import skfuzzy

from benchmarks.classifier_accuracy import trained
from benchmarks.mobilenet import SIZE, mobilenet_v3_large
from benchmarks.race import Contenders, race
from benchmarks.report import Report
from benchmarks.scoring import classifier_at
from leafwatch.arrays import Rgb
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.explanation.lime import explain_pooled, explain_with_package
from leafwatch.explanation.superpixels import find_superpixels
from leafwatch.model.model import Model
from leafwatch.simulation import draw_leaf
from leafwatch.vision.fuzzy import cluster_intensities
from leafwatch.vision.recipes import BLOCKS, ILDD
from leafwatch.vision.resize import resize_square
from leafwatch.vision.scene import preprocess
from leafwatch.vision.segmentation import segment_kmeans_leaf
from tests.reference_features import ildd_features


def explanation(report: Report, model: Model, leaf: Rgb) -> None:
    report.heading("One explanation, with a field model of PlantVillage")
    label = int(model.assess(preprocess(leaf)).probabilities.argmax())
    contenders: Contenders = {
        "pooled": lambda: explain_pooled(model, find_superpixels(preprocess(leaf)), label),
        "the lime package": lambda: explain_with_package(model, find_superpixels(preprocess(leaf)), label),
    }
    report.row("times faster", race(report, 3, contenders), at_least=50)


def fuzzy_c_means(report: Report, leaf: Rgb) -> None:
    report.heading("Fuzzy c-means on 250 x 250 grey pixels")
    gray = cv2.cvtColor(resize_square(leaf, 250), cv2.COLOR_RGB2GRAY)
    points = gray.reshape(1, -1).astype(float)

    def reference() -> Rgb:
        centres, shares, *_ = skfuzzy.cmeans(points, 3, 2, error=0.005, maxiter=1000, seed=0)
        return np.asarray(shares[np.argsort(centres.ravel())].argmax(axis=0))

    ratio = race(report, 9, {"Leafwatch": lambda: cluster_intensities(gray), "scikit-fuzzy": reference})
    report.row("times faster", ratio, at_least=50)
    report.row("labels agreeing (%)", 100 * (cluster_intensities(gray)[0].ravel() == reference()).mean(), at_least=99)


def paper_features(report: Report, leaf: Rgb) -> None:
    report.heading("I-LDD's 238 features, of one segmented photo")
    photo = segment_kmeans_leaf(resize_square(leaf, ILDD.size))
    contenders: Contenders = {
        "Leafwatch": lambda: [BLOCKS[block.name](photo, **block.parameters) for block in ILDD.blocks],
        "scikit-image and SciPy": lambda: ildd_features(photo.rgb, photo.gray, photo.mask),
    }
    report.row("times faster", race(report, 50, contenders), at_least=4)


def diagnosis(report: Report, model: Model, leaf: Rgb, title: str) -> None:
    report.heading(f"A diagnosis of 256 x 256 pixels, with a field model of PlantVillage: {title}")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(mobilenet_v3_large(), options)
    batch, diagnoser = np.full((1, 3, SIZE, SIZE), 0.5, dtype=np.float32), Diagnoser(model)
    contenders: Contenders = {
        "MobileNetV3-Large in onnxruntime": lambda: session.run(None, {"rgb": batch}),
        "Leafwatch": lambda: diagnoser.diagnose(leaf, ""),
    }
    report.row("times as long", race(report, 50, contenders), at_most=4)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    report, model = Report(), classifier_at(trained(parser.parse_args().data, "plantvillage"))
    cv2.setNumThreads(1)
    leaf = draw_leaf("rust", np.random.default_rng(0))
    explanation(report, model, leaf)
    fuzzy_c_means(report, leaf)
    paper_features(report, leaf)
    diagnosis(report, model, leaf, "one leaf")
    diagnosis(report, model, np.tile(leaf[96:160, 96:160], (4, 4, 1)), "all foliage")
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
