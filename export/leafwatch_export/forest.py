"""Converts a scikit-learn forest to a small ONNX graph."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper
from skl2onnx import to_onnx

# Old enough for every onnxruntime that a supported board can run.
_OPSETS = {"": 15, "ai.onnx.ml": 1}
_IR_VERSION = 8


def forest_to_onnx(forest: Any) -> bytes:
    """A graph from `features` to the share of votes for each class.

    skl2onnx's trees are kept, but in a regressor node with one output per class: the classifier node
    treats two classes specially, and some onnxruntime versions then give negative probabilities.
    """
    example = np.zeros((1, forest.n_features_in_), dtype=np.float32)
    converted = to_onnx(forest, example, options={"zipmap": False}, target_opset=_OPSETS)
    (classifier,) = (node for node in converted.graph.node if node.op_type == "TreeEnsembleClassifier")
    attributes = {item.name: helper.get_attribute_value(item) for item in classifier.attribute}

    trees, nodes, classes, weights = (
        np.array(attributes[f"class_{name}"]) for name in ("treeids", "nodeids", "ids", "weights")
    )
    if forest.n_classes_ == 2:  # skl2onnx stores only the second class's weight
        whole_vote = np.float32(1 / forest.n_estimators)
        trees, nodes = np.repeat(trees, 2), np.repeat(nodes, 2)
        classes = np.tile([0, 1], len(weights))
        weights = np.column_stack([whole_vote - weights, weights]).ravel()
    # Most leaves hold one class. The zeros for all others would be most of the file and of its memory.
    kept = weights > 0

    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["features"],
        ["votes"],
        domain="ai.onnx.ml",
        n_targets=forest.n_classes_,
        target_treeids=trees[kept].tolist(),
        target_nodeids=nodes[kept].tolist(),
        target_ids=classes[kept].tolist(),
        target_weights=weights[kept].tolist(),
        **{
            f"nodes_{name}": attributes[f"nodes_{name}"]
            for name in ("treeids", "nodeids", "featureids", "modes", "values", "truenodeids", "falsenodeids")
        },
    )
    graph = helper.make_graph(
        [node],
        "forest",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, forest.n_features_in_])],
        [helper.make_tensor_value_info("votes", TensorProto.FLOAT, [None, forest.n_classes_])],
    )
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())
