"""ONNX Runtime, with any of its execution providers."""

from __future__ import annotations

import ctypes
import importlib
import os
import tempfile
from importlib import metadata
from typing import Any

import numpy
import onnx
import onnxruntime as ort

from ..failure import Failure
from .arrays import DTYPES
from .engine import Engine, Loaded

CPU = "CPUExecutionProvider"
# Where a provider's name is not its device's.
PROVIDERS = {"directml": "dml"}
# TF32, and Core ML's older format and its Neural Engine, would each compute f32 in fewer digits.
OPTIONS = {
    "cuda": {"use_tf32": "0"},
    "coreml": {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"},
}
# The providers whose memory Python can allocate. The others get their tensors from the host in each call.
PLACES = {"cuda": "cuda", "directml": "dml"}
# It leaves arithmetic on shapes to the CPU on purpose.
OF_SHAPES = {"Shape", "Constant", "Gather", "Unsqueeze", "Squeeze", "Concat", "Slice"}
BF16 = onnx.TensorProto.BFLOAT16


class OnnxRuntime(Engine):
    tensor = ort.OrtValue
    out_of_memory = (
        "Failed to allocate memory for requested buffer",
        "is smaller than requested bytes",
        "bad_alloc",
        "bad allocation",
        "out of memory",
        "8007000E",
    )

    def __init__(self, device: str, threads: int | None) -> None:
        ort.disable_telemetry_events()
        ort.set_default_logger_severity(3)
        self._kind, self.threads, self.host_memory = device, threads, device == "cpu"
        self._place = PLACES.get(device, "cpu")
        self._plugged: list[Any] = []
        if device == "cuda" and hasattr(ort, "preload_dlls"):
            ort.preload_dlls()
        wanted = PROVIDERS.get(device, device) + "executionprovider"
        offered = ort.get_available_providers()
        self.device = next((own for own in offered if own.lower() == wanted), None) or self._plug_in(offered)
        self.name = "" if self.host_memory else self._describe_device()
        text = '<ir_version: 8, opset_import: ["" : 18]> probe (float[1] x) => (float[1] y) { y = Relu(x) }'
        # A provider that cannot load its libraries gives way to the CPU without an error.
        if self.device not in self._session(onnx.parser.parse_model(text), self._options()).get_providers():
            raise Failure("unavailable", f"{self.device} does not start; check its driver and libraries")

    def _plug_in(self, offered: list[str]) -> str:
        try:
            package = importlib.import_module(f"onnxruntime_ep_{self._kind}")
        except ImportError:
            has = ", ".join(offered)
            raise Failure(
                "unavailable", f"this onnxruntime has no {self._kind} provider; it has {has}"
            ) from None
        ort.register_execution_provider_library(self._kind, package.get_library_path())
        name: str = package.get_ep_name()
        self._plugged = [own for own in ort.get_ep_devices() if own.ep_name == name][:1]
        if not self._plugged:
            raise Failure("unavailable", f"{name} finds no GPU; check the driver")
        self.software = self._plugged[0].device.type == ort.OrtHardwareDeviceType.CPU
        return name

    def _describe_device(self) -> str:
        devices = ort.get_ep_devices() if hasattr(ort, "get_ep_devices") else []
        facts = [own.device.metadata for own in devices if own.ep_name == self.device]
        return str(facts[0].get("Description", self.device) if facts else self.device)

    def packages(self) -> dict[str, str]:
        # The builds for GPUs have names of their own, by which they are pinned.
        builds = (
            own for own in metadata.distributions() if str(own.metadata["Name"]).startswith("onnxruntime")
        )
        named = {str(own.metadata["Name"]).replace("_", "-"): own.version for own in builds}
        return {**named, "onnxruntime": ort.__version__}

    def _options(self) -> Any:
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads or 0
        options.enable_mem_pattern = self._kind != "directml"
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if self.hurried:
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if self._plugged:
            options.add_provider_for_devices(self._plugged, {})
        return options

    def _session(self, model: Any, options: Any) -> Any:
        providers = None if self._plugged else [(self.device, OPTIONS.get(self._kind, {}))]
        session = ort.InferenceSession(model.SerializeToString(), options, providers, enable_fallback=False)
        session.disable_fallback()
        return session

    def _left_to_the_cpu(self, session: Any, model: Any) -> str | None:
        if hasattr(session, "get_provider_graph_assignment_info"):
            parts = [own for own in session.get_provider_graph_assignment_info() if own.ep_name == CPU]
            kinds = {node.op_type for part in parts for node in part.get_nodes()}
            if not any(node.op_type == "Shape" for node in model.graph.node) or kinds - OF_SHAPES:
                return f"{CPU} ran {', '.join(sorted(kinds))}" if kinds else None
            return None
        # An older release tells only by refusing.
        options = self._options()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        try:
            self._session(model, options)
        except Exception:
            return f"{CPU} ran some of its nodes"
        return None

    def load(self, model: Any, dtype: str) -> Loaded:
        options, computed_in = self._options(), None
        with tempfile.TemporaryDirectory() as folder:
            # Where the CPU has no f16 kernel, the model that really runs has casts around an f32 one.
            if dtype == "f16" and self.host_memory and not self.hurried:
                options.optimized_model_filepath = os.path.join(folder, "optimised.onnx")
            session = self._session(model, options)
            if options.optimized_model_filepath:
                nodes = onnx.load(options.optimized_model_filepath).graph.node
                computed_in = (
                    "f32" if any("InsertedPrecisionFreeCast" in own.name for own in nodes) else dtype
                )
        inputs = [own.name for own in session.get_inputs()]
        outputs = [own.name for own in session.get_outputs()]

        def run(*tensors: Any) -> Any:
            binding = session.io_binding()
            for name, tensor in zip(inputs, tensors):
                binding.bind_ortvalue_input(name, tensor)
            for name in outputs:
                binding.bind_output(name, self._place)
            session.run_with_iobinding(binding)
            binding.synchronize_outputs()
            return binding.get_outputs()

        fallback = None if self.host_memory else self._left_to_the_cpu(session, model)
        return Loaded(run, self.device, computed_in, fallback)

    def upload(self, array: Any) -> Any:
        if array.dtype == DTYPES["bf16"]:
            return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(numpy.uint16), BF16)
        return ort.OrtValue.ortvalue_from_numpy(array, self._place, 0)

    def download(self, tensor: Any) -> Any:
        if tensor.element_type() != BF16:
            return tensor.numpy()
        if tensor.device_name() != "cpu":
            raise NotImplementedError("Python cannot read bf16 back from this device")
        data = ctypes.string_at(tensor.data_ptr(), self.size(tensor)) if self.size(tensor) else b""
        return numpy.frombuffer(data, DTYPES["bf16"]).reshape(tensor.shape())

    def size(self, tensor: Any) -> int:
        item = 2 if tensor.element_type() in (BF16, onnx.TensorProto.FLOAT16) else 4
        return item * int(numpy.prod(tensor.shape()))
