"""No recipe trains with a backbone, but stored models may hold one."""

import hashlib
import json

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from helpers import assert_one_sentence, rewrite_model
from leafwatch.explanation.lime import explain
from leafwatch.explanation.superpixels import find_superpixels
from leafwatch.model.backbone import Backbone
from leafwatch.model.model import BACKBONE_PART, load_model
from leafwatch.vision.pooled import Learnt, backbone
from leafwatch.vision.scene import preprocess


def network(shape=(1, 3, 64, 64), flatten=False):
    """Its map holds the mean red, green and blue of each 8 x 8 block."""
    weights = numpy_helper.from_array(np.eye(3, dtype=np.float32)[..., None, None] * np.full((8, 8), 1 / 64, "f"), "w")
    nodes = [
        helper.make_node("Conv", ["rgb", "w"], ["map"], strides=[8, 8]),
        helper.make_node("Flatten" if flatten else "Identity", ["map"], ["out"]),
    ]
    inputs = [helper.make_tensor_value_info("rgb", TensorProto.FLOAT, shape)]
    graph = helper.make_graph(nodes, "test", inputs, [helper.make_empty_tensor_value_info("out")], [weights])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8).SerializeToString()


def test_a_backbone_gets_rgb_from_0_to_1_and_is_pooled_over_the_leaf(rusty_leaf):
    scene = preprocess(rusty_leaf[:, 16:])
    block = backbone(scene, Learnt(backbone=Backbone(network(shape=("batch", 3, 256, 256)))))
    pooled = block.sums(scene.cell_weights[None])[0] / scene.cell_weights.sum()
    np.testing.assert_allclose(pooled, scene.rgb[scene.leaf_mask].mean(axis=0) / 255, atol=0.025)


def test_a_stored_model_uses_its_backbone(stored, drawn_data, leafwatch, model, rusty_leaf):
    path, scene = stored / "2-backbone.leafmodel", preprocess(rusty_leaf)
    loaded = load_model(path)
    assert len(loaded.features(scene)) == len(model.features(scene)) + 3
    explanation = explain(loaded, find_superpixels(scene), label=2)
    assert explanation.probability == pytest.approx(loaded.assess(scene).probabilities[2], abs=1e-4)
    assert json.loads(leafwatch("evaluate", "--model", path, "--json", drawn_data)[1])["accuracy"] == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (network(flatten=True), "spatial map"),
        (network(shape=(1, 3, "height", "width")), "fixed size"),
        (network(shape=(4, 3, 64, 64)), "1 x 3"),
        (b"not a network", "cannot load"),
    ],
    ids=["vector", "any size", "batch", "foreign"],
)
def test_a_model_with_an_unfit_backbone_is_refused(content, words, stored, tmp_path, leafwatch):
    def swap(manifest, parts):
        parts[BACKBONE_PART] = content
        manifest["parts"][BACKBONE_PART] = hashlib.sha256(content).hexdigest()

    path = rewrite_model(stored / "2-backbone.leafmodel", tmp_path / "m.leafmodel", swap)
    assert_one_sentence(leafwatch("diagnose", "--model", path, stored / "photos"), words)
