"""The runtimes that Legato is timed against on a CPU, each behind ONNX Runtime's ``run``."""

import os
import sys
from importlib.util import find_spec

ONNX_RUNTIME, OPENVINO = "ONNX Runtime", "OpenVINO"


def installed_runtimes():
    if find_spec("openvino"):
        return [ONNX_RUNTIME, OPENVINO]
    print("OpenVINO is left out: `pip install openvino` to time it too")
    return [ONNX_RUNTIME]


def open_session(runtime, path, threads):
    if runtime == OPENVINO:
        return _OpenVino(path, threads)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


class _OpenVino:
    """In the precision that it chooses, which is bfloat16 on a processor that has it."""

    def __init__(self, path, threads):
        sys.modules["openvino_telemetry"] = None  # or importing it would report its use
        import openvino

        # Pinned, it would leave the calling thread on one core for whatever is timed next.
        settings = {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        model = openvino.Core().compile_model(str(path), "CPU", settings)
        print(f"{OPENVINO} runs in {model.get_property('INFERENCE_PRECISION_HINT').to_string()}")
        self._request = model.create_infer_request()

    def run(self, _outputs, inputs):
        return list(self._request.infer(inputs).to_tuple())
