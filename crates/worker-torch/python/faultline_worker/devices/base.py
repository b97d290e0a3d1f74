"""What every adapter offers. The defaults say that a device lacks the thing."""

from __future__ import annotations

from typing import Any

import torch

from ..dtypes import FLOATS
from ..failure import Failure
from ..tensors import DTYPES


def unavailable(why: str) -> Failure:
    return Failure("unavailable", why)


def device_module(kind: str) -> Any:
    # An old torch has no such function, and keeps the modules in the same place.
    return torch.get_device_module(kind) if hasattr(torch, "get_device_module") else getattr(torch, kind)


class Device:
    """Making one opens the device."""

    device: Any
    host_memory = False
    # Phrases of its out-of-memory errors, which older releases raise as plain `RuntimeError`.
    out_of_memory: tuple[str, ...] = ()

    def name(self) -> str:
        """Empty where the runner knows better."""
        return ""

    def driver(self) -> str | None:
        return None

    def pci(self) -> str | None:
        return None

    def packages(self) -> dict[str, str]:
        return {}

    def supports(self, dtype: Any) -> bool:
        try:
            ones = torch.ones(2, dtype=dtype, device=self.device)
            # No device adds float8 values.
            (ones if dtype.is_floating_point and ones.element_size() == 1 else ones + ones).cpu()
        except (RuntimeError, TypeError):
            return False
        return True

    def floats(self) -> list[str]:
        return [name for name in FLOATS if self.supports(DTYPES[name])]

    def other_dtypes(self) -> list[str]:
        """Trying them loads kernels, so only a job that does no work asks."""
        return [name for name, dtype in DTYPES.items() if name not in FLOATS and self.supports(dtype)]

    def capacity(self) -> int | None:
        return None

    def can_cap(self) -> bool:
        return False

    def cap(self, more: int) -> int:
        """Lets the allocator hold `more` bytes than it does now, and returns that limit."""
        raise NotImplementedError

    def synchronize(self) -> None:
        pass

    def empty_cache(self) -> bool:
        """Returns whether there is a way to."""
        return False

    def counters(self) -> dict[str, int]:
        return {}

    def peaks(self) -> dict[str, int]:
        return {}

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name(),
            "driver": self.driver(),
            "dtypes": self.floats(),
            "host_memory": self.host_memory,
            "capacity_bytes": self.capacity(),
            "can_cap": self.can_cap(),
            "threads": torch.get_num_threads() if self.host_memory else None,
        }


class Registered(Device):
    """A device whose module torch knows. That has CUDA's functions, or any part of them."""

    module: Any

    def open(self, kind: str) -> None:
        self.module = device_module(kind)
        self.device = torch.device(kind, 0)

    def _ask(self, function: str, *args: Any) -> Any:
        """`None` where the module lacks the function."""
        try:
            return getattr(self.module, function)(*args) if hasattr(self.module, function) else None
        except NotImplementedError:
            return None

    def _property(self, name: str) -> Any:
        return getattr(self._ask("get_device_properties", 0), name, None)

    def name(self) -> str:
        return str(self._ask("get_device_name", 0) or self.device.type)

    def driver(self) -> str | None:
        version = self._property("driver_version")
        # A number is packed in some way of the vendor's own.
        return version if isinstance(version, str) else None

    def capacity(self) -> int | None:
        return int(self._property("total_memory") or 0) or None

    def can_cap(self) -> bool:
        return hasattr(self.module, "set_per_process_memory_fraction") and self.capacity() is not None

    def cap(self, more: int) -> int:
        limit = min(self.counters()["framework_reserved"] + more, self.capacity() or 0)
        self.module.set_per_process_memory_fraction(limit / self.whole())
        return limit

    def whole(self) -> int:
        """What a cap is a fraction of."""
        return self.capacity() or 0

    def synchronize(self) -> None:
        if hasattr(self.module, "synchronize"):
            self.module.synchronize()
        else:
            # A queue runs in order, so a value read back has waited for all before it.
            torch.empty(1, device=self.device).cpu()

    def empty_cache(self) -> bool:
        self._ask("empty_cache")
        return hasattr(self.module, "empty_cache")

    def _read(self, prefix: str) -> dict[str, int]:
        readings = {kind: self._ask(f"{prefix}_{kind}") for kind in ("allocated", "reserved")}
        return {f"framework_{kind}": int(value) for kind, value in readings.items() if value is not None}

    def counters(self) -> dict[str, int]:
        return self._read("memory")

    def peaks(self) -> dict[str, int]:
        return self._read("max_memory")
