"""The one place that starts onnxruntime."""

import os
from typing import Any

from leafwatch.errors import ModelError


def open_session(onnx_model: bytes) -> Any:
    """A session on one thread, which leaves the other cores alone and works with some of them offline."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(onnx_model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(f"onnxruntime cannot load the network: {str(error).splitlines()[0]}") from error
