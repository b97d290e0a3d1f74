"""What can be learnt of a program without its device: whether its calls exist, and torch takes them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import torch

from .. import operators
from ..failure import Failure, signature
from ..runtime import Runtime
from ..tensors import leaves
from ..trace.reference import Unchecked
from .modes import Called, Plain
from .reference import Draws, Reference
from .steps import CPU, DERIVES, Step, hosted


def refusal(step: Step, error: Exception) -> operators.Refused | None:
    is_operator = step.name.startswith("torch.")
    return operators.wrong_arguments(step.name, step.keywords, error) if is_operator else None


def refuse(step: Step, refused: operators.Refused, label: str = "") -> Failure:
    return Failure("setup" if refused.is_slip else "unsupported", f"{label}{step.place()}{refused}")


class Sizes(Plain):
    """Of the results of all ops, as if none were ever freed."""

    largest = total = 0

    def run(self, call: Called) -> Any:
        result = call.op(*call.args, **call.kwargs)
        size = sum(
            own.numel() * own.element_size() for own in leaves(result, numbers=False) if own._base is None
        )
        self.largest, self.total = max(self.largest, size), self.total + size
        return result


def on_meta_tensors(steps: list[Step], label: str = "") -> None:
    """They have shapes and no values. An op that needs values ends the rehearsal."""
    variables: dict[str, Any] = {}
    for step in steps:
        try:
            step.run(torch.device("meta"), variables)
        except Exception as error:
            if refused := refusal(step, error):
                raise refuse(step, refused, label) from error
            raise Unchecked from error


def check_calls(steps: list[Step], label: str, with_arguments: bool) -> None:
    for step in (step for step in steps if step.name.startswith("torch.")):
        try:
            operators.require(step.name)
        except operators.Refused as refused:
            raise refuse(step, refused, label) from None
    with suppress(Unchecked):
        on_meta_tensors(steps if with_arguments else [], label)


def estimate(runtime: Runtime, steps: list[Step]) -> None:
    with suppress(Unchecked), Sizes(False) as sizes:
        on_meta_tensors(steps)
        runtime.needs(sizes.largest, sizes.total)


def explain(steps: list[Step]) -> None:
    """For work that raised an error. Ends well if eager torch on the CPU does. Else the failure is `setup`
    if the reference refuses the call as well, and `error` if a wider dtype or a plain layout would do."""
    variables: dict[str, Any] = {}
    for step in steps:
        args = [variables[name] for name in step.args]
        try:
            step.run(CPU, variables)
        except Exception as error:
            if refused := refusal(step, error):
                raise refuse(step, operators.Refused(str(refused), False)) from error
            kind = "error" if step.name in DERIVES or accepts_plainly(step, args) else "setup"
            raise Failure(kind, signature(error)) from error


def accepts_plainly(step: Step, args: list[Any]) -> bool:
    def work(tensors: list[Any]) -> list[Any]:
        rest = iter(tensors)
        plain = [next(rest) if isinstance(own, torch.Tensor) else own for own in args]
        return leaves(step.run(CPU, {}, plain))

    try:
        Reference(work, [hosted(own) for own in args if isinstance(own, torch.Tensor)], None)
    except Unchecked as why:
        return isinstance(why, Draws)
    return True
