"""The one place that starts onnxruntime."""

import os
from pathlib import Path
from typing import Any

from leafwatch.errors import ModelError


def open_session(onnx_model: bytes | Path, keeps_buffers: bool = False) -> Any:
    """A session on the caller's thread, which works with some cores offline. `keeps_buffers` buys speed with memory."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = keeps_buffers
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(onnx_model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(f"onnxruntime cannot load the network: {str(error).splitlines()[0]}") from error
