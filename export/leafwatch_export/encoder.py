"""Builds the encoder's ONNX graph from DINOv2-small's published weights, without torch."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from leafwatch.arrays import Floats
from leafwatch.vision.patches import INPUT_PIXELS, PATCH_PIXELS

_LAYERS, _WIDTH, _HEADS = 12, 384, 6
_OUTPUT_LAYERS = (8, 12)  # the first keeps more of a lesion's texture, and the second knows better what a leaf is
_EPSILON = 1e-6
_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# Seven bits, since full int8 weights can overflow on an x86 processor without VNNI.
_LARGEST_WEIGHT = 63
_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = {"DynamicQuantizeMatMul", "FusedMatMul", "Gelu"}


class _Graph:
    def __init__(self, quantised: bool) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._quantised = quantised

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(values, dtype=dtype), name))
        return name

    def add_many(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [f"value{len(self.nodes)}.{number}" for number in range(count)]
        domain = _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        self.nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return outputs

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.add_many(1, operator, *inputs, **attributes)[0]

    def reshape(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, self.constant(shape, np.int64))

    def norm(self, value: str, gain: Floats, bias: Floats) -> str:
        return self.add("LayerNormalization", value, self.constant(gain), self.constant(bias), epsilon=_EPSILON)

    def exact_linear(self, value: str, weights: Floats, bias: Floats) -> str:
        return self.add("Add", self.add("MatMul", value, self.constant(weights)), self.constant(bias))

    def linear(self, value: str, weights: Floats, bias: Floats) -> str:
        if not self._quantised:
            return self.exact_linear(value, weights, bias)
        steps = np.abs(weights).max(axis=0) / _LARGEST_WEIGHT + 1e-12
        rounded = self.constant(np.rint(weights / steps), np.int8)
        return self.add("DynamicQuantizeMatMul", value, rounded, self.constant(steps), "", self.constant(bias))


def build_encoder(weights: Mapping[str, Floats], quantised: bool = True, side: int = INPUT_PIXELS) -> bytes:
    """From `rgb`, a square of bytes, to a row of features for the whole picture and for each patch."""
    graph, outputs = _Graph(quantised), []
    tokens = _embed(graph, weights, side // PATCH_PIXELS)
    for number in range(_LAYERS):
        prefix = f"encoder.layer.{number}."
        layer = {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(prefix)}
        tokens = graph.add("Add", tokens, _attention(graph, layer, tokens))
        tokens = graph.add("Add", tokens, _feed_forward(graph, layer, tokens))
        if number + 1 in _OUTPUT_LAYERS:
            outputs.append(graph.norm(tokens, np.ones(_WIDTH), np.zeros(_WIDTH)))
    features = graph.add("Concat", *outputs, axis=1)
    whole = helper.make_graph(
        graph.nodes,
        "encoder",
        [helper.make_tensor_value_info("rgb", TensorProto.UINT8, [side, side, 3])],
        [helper.make_tensor_value_info(features, TensorProto.FLOAT, [None, len(outputs) * _WIDTH])],
        graph.constants,
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
    notice = "DINOv2-small, Copyright Meta Platforms, Apache License 2.0. Converted and rounded by Leafwatch."
    return bytes(helper.make_model(whole, opset_imports=opsets, ir_version=8, doc_string=notice).SerializeToString())


def _embed(graph: _Graph, weights: Mapping[str, Floats], grid: int) -> str:
    """The patch convolution as one matrix, with the input's normalisation folded in."""
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0).astype(np.float64)
    kernel = kernel / _IMAGENET_DEVIATION[:, None]
    bias = weights["embeddings.patch_embeddings.projection.bias"] - (kernel * _IMAGENET_MEAN[:, None]).sum((0, 1, 2))
    positions = weights["embeddings.position_embeddings"][0]
    side = round((len(positions) - 1) ** 0.5)
    planes = positions[1:].T.reshape(_WIDTH, side, side).copy()
    resized = np.column_stack([cv2.resize(p, (grid, grid), interpolation=cv2.INTER_CUBIC).ravel() for p in planes])

    rows = graph.reshape("rgb", grid, PATCH_PIXELS, grid, 3 * PATCH_PIXELS)
    patches = graph.reshape(graph.add("Transpose", rows, perm=[0, 2, 1, 3]), grid * grid, -1)
    pixels = graph.add("Cast", patches, to=TensorProto.FLOAT)
    embedded = graph.exact_linear(pixels, kernel.reshape(-1, _WIDTH) / 255, resized + bias)
    return graph.add("Concat", graph.constant(weights["embeddings.cls_token"][0] + positions[0]), embedded, axis=0)


def _attention(graph: _Graph, layer: Mapping[str, Floats], tokens: str) -> str:
    names = [f"attention.attention.{part}" for part in ("query", "key", "value")]
    joined = graph.linear(
        graph.norm(tokens, layer["norm1.weight"], layer["norm1.bias"]),
        np.hstack([layer[f"{name}.weight"].T for name in names]),
        np.hstack([layer[f"{name}.bias"] for name in names]),
    )
    head_width = _WIDTH // _HEADS
    by_head = graph.add("Transpose", graph.reshape(joined, -1, 3 * _HEADS, head_width), perm=[1, 0, 2])
    queries, keys, values = graph.add_many(3, "Split", by_head, axis=0)
    shares = graph.add("Softmax", graph.add("FusedMatMul", queries, keys, transB=1, alpha=head_width**-0.5), axis=-1)
    mixed = graph.reshape(graph.add("Transpose", graph.add("MatMul", shares, values), perm=[1, 0, 2]), -1, _WIDTH)
    scale, output = layer["layer_scale1.lambda1"], "attention.output.dense"
    return graph.linear(mixed, layer[f"{output}.weight"].T * scale, layer[f"{output}.bias"] * scale)


def _feed_forward(graph: _Graph, layer: Mapping[str, Floats], tokens: str) -> str:
    normed = graph.norm(tokens, layer["norm2.weight"], layer["norm2.bias"])
    hidden = graph.add("Gelu", graph.linear(normed, layer["mlp.fc1.weight"].T, layer["mlp.fc1.bias"]))
    scale = layer["layer_scale2.lambda1"]
    return graph.linear(hidden, layer["mlp.fc2.weight"].T * scale, layer["mlp.fc2.bias"] * scale)
