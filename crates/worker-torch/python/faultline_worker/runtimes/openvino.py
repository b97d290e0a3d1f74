"""OpenVINO, on Intel's GPUs and NPUs and on any CPU."""

from __future__ import annotations

import os
from importlib import metadata
from typing import Any

import numpy
import openvino as ov

from ..failure import Failure
from .arrays import DTYPES, as_bytes
from .engine import Engine, Loaded

TYPES = {"f32": ov.Type.f32, "f16": ov.Type.f16, "bf16": ov.Type.bf16}


def first_shape(declared: Any) -> Any:
    """Of a result. One whose sizes are open starts empty, and is resized."""
    return declared.get_min_shape() if declared.rank.is_static else ov.Shape([0])


class OpenVino(Engine):
    tensor = ov.Tensor
    out_of_memory = (
        "Exceeded max size of memory",
        "CL_OUT_OF_HOST_MEMORY",
        "CL_MEM_OBJECT_ALLOCATION_FAILURE",
        "ZE_RESULT_ERROR_OUT_OF_",
        "Failed to allocate",
        "bad_alloc",
    )

    def __init__(self, device: str, threads: int | None) -> None:
        self._core, self.device = ov.Core(), device.upper()
        self.threads, self.host_memory = threads, device == "cpu"
        # Listing the devices would start every driver.
        if not self.host_memory:
            found = self._core.available_devices
            if not any(own.startswith(self.device) for own in found):
                remedy = f"install Intel's driver for the {self.device}"
                raise Failure("unavailable", f"OpenVINO finds only {', '.join(found)}; {remedy}")
            self.name = self._property("FULL_DEVICE_NAME")
            self.driver = str(self._property(f"{self.device}_DRIVER_VERSION") or "") or None
            self.capacity = self._property(f"{self.device}_DEVICE_TOTAL_MEM_SIZE")
            # An NPU would take an f32 model, and compute it in f16.
            self.dtypes = ("f16",) if device == "npu" else ("f32", "f16")

    def _property(self, name: str) -> Any:
        known = self._core.get_property(self.device, "SUPPORTED_PROPERTIES")
        return self._core.get_property(self.device, name) if name in known else None

    def packages(self) -> dict[str, str]:
        return {"openvino": metadata.version("openvino")}

    def counters(self) -> dict[str, int]:
        if self.device == "GPU":
            return {"framework_reserved": sum((self._property("GPU_MEMORY_STATISTICS") or {}).values())}
        held = None if self.host_memory else self._property("NPU_DEVICE_ALLOC_MEM_SIZE")
        return {} if held is None else {"driver_dedicated": int(held)}

    def load(self, model: Any, dtype: str) -> Loaded:
        # Unasked, a GPU and some CPUs compute an f32 model in half precision.
        settings: dict[str, Any] = {"INFERENCE_PRECISION_HINT": TYPES.get(dtype, ov.Type.f32)}
        if self.host_memory:
            # On a shared machine, a pinned thread waits for its core while another is free.
            settings.update(INFERENCE_NUM_THREADS=self.threads or 0, ENABLE_CPU_PINNING=False)
            # It keeps 5,000 kernels of each kind, one for each shape.
            if "FAULTLINE_KERNEL_CACHE" in os.environ:
                settings["CPU_RUNTIME_CACHE_CAPACITY"] = os.environ["FAULTLINE_KERNEL_CACHE"]
        compiled = self._core.compile_model(
            self._core.read_model(model.SerializeToString()), self.device, settings
        )
        request = compiled.create_infer_request()
        forms = [(own.element_type, first_shape(own.partial_shape)) for own in compiled.outputs]
        # It drops the inputs that nothing uses.
        given = [own.name for own in model.graph.input]
        places = [next(at for at, name in enumerate(given) if name in own.names) for own in compiled.inputs]

        def run(*tensors: Any) -> Any:
            for index, place in enumerate(places):
                request.set_input_tensor(index, tensors[place])
            # The request would write its next results over these.
            results = [ov.Tensor(*form) for form in forms]
            for index, result in enumerate(results):
                request.set_output_tensor(index, result)
            request.infer(share_outputs=True)
            return results

        precision = compiled.get_property("INFERENCE_PRECISION_HINT")
        computed_in = next((name for name, own in TYPES.items() if own == precision), None)
        devices = compiled.get_property("EXECUTION_DEVICES")
        return Loaded(run, devices if isinstance(devices, str) else ", ".join(devices), computed_in)

    def upload(self, array: Any) -> Any:
        kind = ov.Type.bf16 if array.dtype == DTYPES["bf16"] else ov.Type(array.dtype)
        tensor = ov.Tensor(kind, ov.Shape(array.shape))
        if array.size:
            as_bytes(tensor.data)[:] = as_bytes(array)
        return tensor

    def download(self, tensor: Any) -> Any:
        array = numpy.array(tensor.data).reshape(tuple(tensor.shape))
        return array.view(DTYPES["bf16"]) if tensor.element_type == ov.Type.bf16 else array

    def size(self, tensor: Any) -> int:
        return int(tensor.byte_size)
