"""What every runtime offers. The defaults say that it lacks the thing."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from .. import heap


class Loaded(NamedTuple):
    """A model that is ready to run."""

    # From the engine's tensors to new ones.
    run: Callable[..., Sequence[Any]]
    # What really runs it.
    provider: str
    # The dtype that the runtime says it computes in, if it says.
    computed_in: str | None = None
    # The part of it that the CPU does for the device.
    fallback: str | None = None


class Engine:
    """Making one opens the device. It takes the device's name, and the count of threads or `None`."""

    # What `faultline.device()` gives to a script.
    device: Any
    # The class of its tensors.
    tensor: type
    # Empty where the runner knows better.
    name = ""
    driver: str | None = None
    capacity: int | None = None
    threads: int | None = None
    dtypes: tuple[str, ...] = ("f32", "f16", "bf16")
    host_memory = False
    software = False
    # Phrases of its out-of-memory errors.
    out_of_memory: tuple[str, ...] = ()
    # The job has many short programs, so nothing is measured and time is all that counts.
    hurried = False

    def packages(self) -> dict[str, str]:
        raise NotImplementedError

    def upload(self, array: Any) -> Any:
        """The array is the engine's from now on."""
        raise NotImplementedError

    def download(self, tensor: Any) -> Any:
        raise NotImplementedError

    def size(self, tensor: Any) -> int:
        """In bytes."""
        raise NotImplementedError

    def load(self, model: Any, dtype: str) -> Loaded:
        """Of an ONNX model whose widest float is `dtype`."""
        raise NotImplementedError("this runtime does not read ONNX")

    def names(self) -> dict[str, Any]:
        """What a translated program sees besides `run`."""
        return {}

    def evaluate(self, results: Sequence[Any]) -> None:
        """Has the results of one of a program's own functions computed."""

    def pci(self) -> str | None:
        return None

    def synchronize(self) -> None:
        pass

    def empty_cache(self) -> bool:
        return heap.trim()

    def counters(self) -> dict[str, int]:
        return {}

    def peaks(self) -> dict[str, int]:
        return {}

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "driver": self.driver,
            "dtypes": self.dtypes,
            "host_memory": self.host_memory,
            "software": self.software,
            "capacity_bytes": self.capacity,
            "threads": self.threads if self.host_memory else None,
            "packages": self.packages(),
        }
