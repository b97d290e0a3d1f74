"""What every adapter offers. The defaults say that a device lacks the thing."""

from __future__ import annotations

from typing import Any

import torch

from ..dtypes import FLOATS
from ..failure import Failure
from ..tensors import DTYPES


def unavailable(why: str) -> Failure:
    return Failure("unavailable", why)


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
            "dtypes": [name for name in FLOATS if self.supports(DTYPES[name])],
            "host_memory": self.host_memory,
            "capacity_bytes": self.capacity(),
            "can_cap": self.can_cap(),
            "threads": torch.get_num_threads() if self.host_memory else None,
        }


class Caching(Device):
    """A device with CUDA's kind of module, of which an old release may have only a part."""

    module: Any

    def name(self) -> str:
        return str(self.module.get_device_name(0))

    def capacity(self) -> int:
        return int(self.module.get_device_properties(0).total_memory)

    def can_cap(self) -> bool:
        return hasattr(self.module, "set_per_process_memory_fraction")

    def cap(self, more: int) -> int:
        limit = min(self.counters()["framework_reserved"] + more, self.capacity())
        self.module.set_per_process_memory_fraction(limit / self.capacity(), 0)
        return limit

    def synchronize(self) -> None:
        self.module.synchronize()

    def empty_cache(self) -> bool:
        self.module.empty_cache()
        return True

    def _read(self, prefix: str) -> dict[str, int]:
        readers = {kind: getattr(self.module, f"{prefix}_{kind}", None) for kind in ("allocated", "reserved")}
        return {f"framework_{kind}": int(read(0)) for kind, read in readers.items() if read}

    def counters(self) -> dict[str, int]:
        return self._read("memory")

    def peaks(self) -> dict[str, int]:
        return self._read("max_memory")
