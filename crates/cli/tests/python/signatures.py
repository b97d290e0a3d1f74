"""Runs each adapter against mocks that have the names and signatures of the installed torch."""

import inspect
import sys
import warnings
from unittest import mock

import torch

from faultline_worker.devices import adapter
from faultline_worker.devices.base import Device

warnings.simplefilter("error")


def mirror(real):
    """Only the real module's functions, each of which takes only the real one's arguments."""
    functions = {name: value for name, value in vars(real).items() if callable(value) and name[0].islower()}
    made = mock.Mock(spec=list(functions))
    for name, function in functions.items():

        def checked(*args, function=function, **kwargs):
            inspect.signature(function).bind(*args, **kwargs)
            return mock.DEFAULT

        setattr(made, name, mock.Mock(side_effect=checked, return_value=1 << 20))
    return made


CALLS = {"synchronize", "empty_cache", "set_per_process_memory_fraction"}
CACHING = CALLS | {"memory_allocated", "memory_reserved", "max_memory_allocated", "max_memory_reserved"}
MPS = CALLS | {"current_allocated_memory", "driver_allocated_memory", "recommended_max_memory"}

for backend, name, expected in [
    ("torch:cuda", "cuda", CACHING | {"is_bf16_supported"}),
    ("torch:rocm", "cuda", CACHING),
    ("torch:xpu", "xpu", CACHING),
    ("torch:mps", "mps", MPS),
]:
    module = mirror(getattr(torch, name))
    torch.get_device_module.cache_clear()
    if name != "mps":
        # A build without the device has no real class of properties to compare with.
        real = getattr(torch._C, f"_{name.title()}DeviceProperties", object)
        fields = {"total_memory": 1 << 30, "pci_domain_id": 0, "pci_bus_id": 3, "pci_device_id": 0}
        fields = fields if name == "cuda" else {"total_memory": 1 << 30, "driver_version": "1"}
        assert not hasattr(real, "name") or all(hasattr(real, field) for field in fields), backend
        module.get_device_properties.return_value = mock.Mock(spec=list(fields), **fields)
    with (
        mock.patch.object(torch, name, module),
        mock.patch.dict(sys.modules, {f"torch.{name}": module}),
        mock.patch.multiple(torch.version, cuda="13.0", hip="7.0"),
        mock.patch.object(torch.backends, "mps", mirror(torch.backends.mps)),
        mock.patch.object(Device, "supports", return_value=True),
    ):
        device = adapter(backend)()
        device.describe(), device.pci(), device.packages(), device.cap(1 << 10)
        device.synchronize(), device.empty_cache(), device.counters(), device.peaks()
    uncalled = {function for function in expected if not getattr(module, function).called}
    assert not uncalled, f"{backend} never called {uncalled}"
    print(backend)

assert not torch.backends.cuda.matmul.allow_tf32 and not torch.backends.cudnn.allow_tf32
