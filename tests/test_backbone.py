import json
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from helpers import assert_one_sentence
from leafwatch.explanation.lime import explain
from leafwatch.explanation.superpixels import find_superpixels
from leafwatch.model.backbone import Backbone
from leafwatch.model.model import load_model
from leafwatch.vision.pooled import Learnt, backbone
from leafwatch.vision.scene import survey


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
    scene = survey(rusty_leaf[:, 16:])
    block = backbone(scene, Learnt(backbone=Backbone(network(shape=("batch", 3, 256, 256)))))
    pooled = block.sums(scene.cell_weights[None])[0] / scene.cell_weights.sum()
    np.testing.assert_allclose(pooled, scene.rgb[scene.leaf_mask].mean(axis=0) / 255, atol=0.025)


def test_a_model_carries_its_backbone(drawn_data, tmp_path, leafwatch, model, rusty_leaf):
    (tmp_path / "net.onnx").write_bytes(network())
    out = tmp_path / "m.leafmodel"
    assert leafwatch("train", drawn_data, "--out", out, "--backbone", tmp_path / "net.onnx")[0] == 0
    (tmp_path / "net.onnx").unlink()
    assert len(load_model(out).features(survey(rusty_leaf))) == len(model.features(survey(rusty_leaf))) + 3
    loaded, scene = load_model(out), survey(rusty_leaf)
    explanation = explain(loaded, find_superpixels(scene), label=2)
    assert explanation.probability == pytest.approx(loaded.assess(scene).probabilities[2], abs=1e-4)
    assert json.loads(leafwatch("evaluate", "--model", out, "--json", drawn_data)[1])["accuracy"] == 1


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
def test_an_unfit_backbone_is_refused(content, words, drawn_data, tmp_path, leafwatch):
    (tmp_path / "net.onnx").write_bytes(content)
    result = leafwatch("train", drawn_data, "--out", tmp_path / "m.leafmodel", "--backbone", tmp_path / "net.onnx")
    assert_one_sentence(result, words)


def test_a_named_backbone_without_torch_names_the_extra(drawn_data, tmp_path, leafwatch, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setitem(sys.modules, "timm", None)
    train = ("train", drawn_data, "--out", tmp_path / "m.leafmodel", "--backbone")
    assert_one_sentence(leafwatch(*train, "mobilenet"), "[backbone]")
    assert_one_sentence(leafwatch(*train, "resnet"), "mobilenet, dinov2")
    assert_one_sentence(leafwatch(*train, "mobilenet", "--recipe", "ildd"), "field recipe")
