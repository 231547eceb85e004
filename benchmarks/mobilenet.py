"""MobileNetV3-Large with random weights, as a yardstick. Its speed does not depend on them, and this needs no torch."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SIZE = 224
# Kernel, expanded channels, output channels, squeeze-and-excite, activation, stride: Howard et al. 2019.
_BLOCKS = (
    (3, 16, 16, False, "Relu", 1),
    (3, 64, 24, False, "Relu", 2),
    (3, 72, 24, False, "Relu", 1),
    (5, 72, 40, True, "Relu", 2),
    *[(5, 120, 40, True, "Relu", 1)] * 2,
    (3, 240, 80, False, "HardSwish", 2),
    (3, 200, 80, False, "HardSwish", 1),
    *[(3, 184, 80, False, "HardSwish", 1)] * 2,
    (3, 480, 112, True, "HardSwish", 1),
    (3, 672, 112, True, "HardSwish", 1),
    (5, 672, 160, True, "HardSwish", 2),
    *[(5, 960, 160, True, "HardSwish", 1)] * 2,
)


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.weights: list[Any] = []
        self.channels = {"rgb": 3}
        self._rng = np.random.default_rng(0)

    def add(self, operation: str, *inputs: str, **attributes: Any) -> str:
        output = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [output], **attributes))
        self.channels[output] = self.channels[inputs[0]]
        return output

    def convolve(self, source: str, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> str:
        shape = (channels, self.channels[source] // groups, kernel, kernel)
        names = (f"kernel{len(self.nodes)}", f"bias{len(self.nodes)}")
        values = (self._rng.normal(0, np.prod(shape[1:]) ** -0.5, shape), self._rng.normal(0, 0.1, channels))
        self.weights += map(numpy_helper.from_array, (value.astype(np.float32) for value in values), names)
        output = self.add("Conv", source, *names, strides=[stride] * 2, pads=[kernel // 2] * 4, group=groups)
        self.channels[output] = channels
        return output


def mobilenet_v3_large() -> bytes:
    graph = _Graph()
    x = graph.add("HardSwish", graph.convolve("rgb", 16, 3, 2))
    for kernel, expanded, channels, excites, activation, stride in _BLOCKS:
        y = x if expanded == graph.channels[x] else graph.add(activation, graph.convolve(x, expanded))
        y = graph.add(activation, graph.convolve(y, expanded, kernel, stride, groups=expanded))
        if excites:
            squeezed = graph.add("Relu", graph.convolve(graph.add("GlobalAveragePool", y), 8 * -(-expanded // 32)))
            y = graph.add("Mul", y, graph.add("HardSigmoid", graph.convolve(squeezed, expanded)))
        y = graph.convolve(y, channels)
        x = graph.add("Add", x, y) if stride == 1 and channels == graph.channels[x] else y
    x = graph.add("GlobalAveragePool", graph.add("HardSwish", graph.convolve(x, 960)))
    x = graph.convolve(graph.add("HardSwish", graph.convolve(x, 1280)), 1000)
    inputs = [helper.make_tensor_value_info("rgb", TensorProto.FLOAT, [1, 3, SIZE, SIZE])]
    outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, [1, 1000, 1, 1])]
    built = helper.make_graph(graph.nodes, "mobilenet", inputs, outputs, graph.weights)
    return bytes(
        helper.make_model(built, opset_imports=[helper.make_opsetid("", 18)], ir_version=8).SerializeToString()
    )
