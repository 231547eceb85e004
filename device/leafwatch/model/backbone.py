"""A frozen network that turns a picture into a map of features."""

import cv2
import numpy as np

from leafwatch.arrays import Floats, Rgb
from leafwatch.errors import ModelError
from leafwatch.model.runtime import open_session

_MAX_SIDE = 2048


class Backbone:
    def __init__(self, onnx_model: bytes) -> None:
        self._session = open_session(onnx_model)
        inputs = self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type == "tensor(float)" else []
        fixed_size = len(shape) == 4 and all(isinstance(side, int) and 0 < side <= _MAX_SIDE for side in shape[2:])
        if not fixed_size or shape[1] != 3 or (isinstance(shape[0], int) and shape[0] != 1):
            raise ModelError(
                f"A backbone must take one float32 input of 1 x 3 x height x width, at a fixed size up to {_MAX_SIDE}."
            )
        self._input_name, self._size = inputs[0].name, (shape[3], shape[2])
        outputs = self._run(np.full((*shape[2:], 3), 128, dtype=np.uint8))
        if len(outputs) != 1 or np.ndim(outputs[0]) != 4 or min(outputs[0].shape[2:]) < 2:
            raise ModelError("A backbone must return one spatial map of 1 x channels x rows x columns, not a vector.")
        if not np.isfinite(outputs[0]).all():
            raise ModelError("The backbone returns values that are not finite.")

    def __call__(self, rgb: Rgb) -> Floats:
        shrinks = rgb.shape[0] * rgb.shape[1] >= self._size[0] * self._size[1]
        resized = cv2.resize(rgb, self._size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
        return np.asarray(self._run(resized)[0][0], dtype=np.float32)

    def _run(self, rgb: Rgb) -> list[Floats]:
        batch = np.ascontiguousarray(rgb.transpose(2, 0, 1)[None], dtype=np.float32) / np.float32(255)
        try:
            return list(self._session.run(None, {self._input_name: batch}))
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(f"The backbone cannot run: {str(error).splitlines()[0]}") from error
