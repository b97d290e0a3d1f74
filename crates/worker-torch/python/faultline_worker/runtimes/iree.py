"""IREE. Its compiler runs in processes of its own, whose memory is no part of a case's."""

from __future__ import annotations

import importlib
import os
import shlex
import subprocess
import sys
import tempfile
from importlib import metadata
from typing import Any

import iree.runtime as rt
import numpy
import onnx.inliner
from iree.compiler.tools import binaries

from ..failure import Failure
from .engine import Engine, Loaded

IMPORTER = "iree.compiler.tools.import_onnx"
# It has no lowering for these, so they are replaced by what the ONNX standard defines them as.
BY_DEFINITION = ("Attention",)
ON_THE_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]


def finish(command: list[str]) -> None:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        lines = done.stderr.splitlines()
        first = next((own.split("error: ", 1)[1] for own in lines if "error: " in own), "".join(lines[-1:]))
        raise NotImplementedError(f"IREE cannot compile it: {first[:300] or done.returncode}")


class Iree(Engine):
    tensor = rt.DeviceArray
    out_of_memory = ("RESOURCE_EXHAUSTED", "OUT_OF_DEVICE_MEMORY", "OUT_OF_HOST_MEMORY", "OUT_OF_MEMORY")

    def __init__(self, device: str, threads: int | None) -> None:
        self.threads, self.host_memory = threads, device == "cpu"
        self.device = "local-task" if self.host_memory else device
        if self.host_memory and threads:
            rt.flags.parse_flags(f"--task_topology_group_count={threads}")
        if self.device not in rt.query_available_drivers():
            drivers = ", ".join(rt.query_available_drivers())
            raise Failure("unavailable", f"this IREE has no {device} driver; it has {drivers}")
        driver = rt.get_driver(self.device)
        offered = driver.query_available_devices()
        if not offered:
            raise Failure("unavailable", f"IREE finds no {device} device; check the driver")
        chosen = min(offered, key=lambda own: self._is_software(own["name"]))
        self._device = driver.create_device(chosen)
        if not self.host_memory:
            self.name, self.software = chosen["name"], self._is_software(chosen["name"])
        target = ON_THE_CPU if self.host_memory else [f"--iree-hal-target-device={device}"]
        self._flags = target + shlex.split(os.getenv("FAULTLINE_IREE_FLAGS", ""))
        if device == "hip" and not any("-target=" in flag for flag in self._flags):
            remedy = "set FAULTLINE_IREE_FLAGS=--iree-rocm-target=gfx1100, or whichever `rocminfo` names"
            raise Failure("unavailable", f"IREE has to be told the GPU's architecture: {remedy}")

    @staticmethod
    def _is_software(name: str) -> bool:
        return "llvmpipe" in name or "SwiftShader" in name

    def packages(self) -> dict[str, str]:
        return {name: metadata.version(name) for name in ("iree-base-compiler", "iree-base-runtime")}

    def counters(self) -> dict[str, int]:
        counts = {} if self.host_memory else self._device.allocator.statistics
        held = counts.get("device_bytes_allocated", 0) - counts.get("device_bytes_freed", 0)
        return {"framework_allocated": held} if counts else {}

    def peaks(self) -> dict[str, int]:
        counts = {} if self.host_memory else self._device.allocator.statistics
        return {"framework_allocated": counts["device_bytes_peak"]} if counts else {}

    def _compile(self, model: Any, folder: str) -> bytes:
        source, imported, compiled = (
            os.path.join(folder, f"model.{own}") for own in ("onnx", "mlir", "vmfb")
        )
        lacking = [("", own.op_type) for own in model.graph.node if own.op_type in BY_DEFINITION]
        if lacking:
            model = onnx.inliner.inline_selected_functions(model, lacking, inline_schema_functions=True)
        onnx.save(model, source)
        if self.hurried:
            importer = importlib.import_module(f"{IMPORTER}.__main__")
            importer.main(importer.parse_arguments([source, "-o", imported]))
        else:
            finish([sys.executable, "-m", IMPORTER, source, "-o", imported])
        finish([binaries.find_tool("iree-compile"), imported, *self._flags, "-o", compiled])
        with open(compiled, "rb") as file:
            return file.read()

    def load(self, model: Any, dtype: str) -> Loaded:
        with tempfile.TemporaryDirectory() as folder:
            compiled = self._compile(model, folder)
        config = rt.Config(device=self._device)
        module = rt.VmModule.copy_buffer(config.vm_instance, compiled)
        function = rt.load_vm_module(module, config)[model.graph.name]

        def run(*tensors: Any) -> Any:
            results = function(*tensors)
            return results if isinstance(results, tuple) else [results]

        return Loaded(run, self.device)

    def upload(self, array: Any) -> Any:
        return rt.asdevicearray(self._device, array)

    def download(self, tensor: Any) -> Any:
        if not self.size(tensor):
            return numpy.empty(tensor.shape, tensor.dtype)
        if self.host_memory:
            return numpy.array(tensor.to_host())
        # `to_host` would lend Vulkan an array whose address it refuses.
        source = tensor._buffer_view.get_buffer()
        staged = self._device.allocator.allocate_buffer(
            memory_type=int(rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE),
            allowed_usage=int(rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED),
            allocation_size=source.byte_length(),
        )
        semaphore = self._device.create_semaphore(0)
        before, after = (rt.HalFence.create_at(semaphore, value) for value in (0, 1))
        self._device.queue_copy(source, staged, wait_semaphores=before, signal_semaphores=after)
        after.wait()
        data = numpy.array(staged.map().asarray([self.size(tensor)], numpy.dtype(numpy.uint8)))
        return data.view(tensor.dtype).reshape(tensor.shape)

    def size(self, tensor: Any) -> int:
        return int(numpy.prod(tensor.shape)) * int(numpy.dtype(tensor.dtype).itemsize)
