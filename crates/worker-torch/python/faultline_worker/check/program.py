"""Does a program's steps again, one at a time, and has all that its reads depend on judged."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .. import tensors
from ..runtime import Runtime
from .calls import SAME_KERNEL, CallJudge
from .chains import DerivativeJudge, from_the_inputs
from .evidence import Evidence, exactly, unchecked
from .steps import CPU, DERIVES, SOURCES, TRACKS, Done, Step, Tensor, lineage, same, tensors_of


def is_wrong(found: list[Evidence]) -> bool:
    return any(own.ruling == "wrong" and own.doubt is None for own in found)


class Check:
    """`reads` has, for each `read` step, the files that the work saved there. The first `results` are the
    program's own, and the rest only show that an input is unchanged."""

    def __init__(self, runtime: Runtime, reads: list[list[str]], results: int) -> None:
        self._runtime, self._reads, self._results = runtime, iter(reads), results
        self._variables: dict[str, Any] = {}
        self._makers: dict[str, Done] = {}
        self._writers: list[Done] = []
        self._judged: dict[Done, list[Evidence]] = {}
        self._sent: set[Done] = set()

    def run(self, steps: list[Step]) -> None:
        # All of the device's work comes first, since the references draw random numbers of their own.
        reads = []
        for step in steps:
            self._runtime.beat()
            parents = [*(self._makers[name] for name in step.args), *self._writers]
            if step.name == "read":
                reads.append((step, lineage(parents), tensors_of(step.args, self._variables)))
                continue
            done = Done(step, self._runtime.device.device, self._variables, parents)
            self._makers.update(dict.fromkeys(step.outs, done))
            self._writers += [done] if done.writes else []
        self._variables.clear()
        for count, (step, before, seen) in enumerate(reads):
            for file in next(self._reads):
                self._read(step, before, seen, tensors.load_shaped(file), count < self._results)

    def _read(
        self, step: Step, before: list[Done], seen: list[Tensor], saved: dict[str, Any], is_result: bool
    ) -> None:
        maker = next(done for done in reversed(before) if step.args[0] in done.step.outs)
        read = [replace(own, value=saved.get(str(own.leaf), own.value)) for own in seen]
        differs = [
            own for own, other in zip(read, seen) if not same(own.value, tensors.comparable(other.value))
        ]
        if not is_result and not differs:
            return self._vouch([maker])
        for done in before:
            self._evidence(done)
        is_kept = not any(done.writes for done in before if done.step.index > maker.step.index)
        if is_kept and maker.step.is_uninitialised:
            found = [unchecked(step, own, "it holds whatever was in memory") for own in read]
        elif is_kept and maker.step.name == "input":
            found = [exactly(step, read[0], maker.results[0].value, "the input as it was made")]
        elif differs:
            found = self._weigh_another(step, before, maker if is_kept else None, read, seen)
        else:
            return self._vouch(before, for_a_derivative=maker.step.name in DERIVES)
        for own in found:
            own.send(self._runtime, is_result)
        return None

    def _weigh_another(
        self, step: Step, before: list[Done], maker: Done | None, read: list[Tensor], seen: list[Tensor]
    ) -> list[Evidence]:
        """The work gave something else: compiled, in another order of sums, or in a race."""
        for own, other in zip(read, seen):
            if (own.value.dtype, own.value.shape) != (other.value.dtype, other.value.shape):
                doubt = (
                    "its shape may differ from one run to the next"
                    if any(done.is_unrepeatable for done in before)
                    else None
                )
                named = {"actual": own.value, "truth": other.value, "like": other.value.new_empty(0)}
                return [Evidence(step, own, named, "the same steps, one at a time", doubt=doubt)]
        if maker is None or maker.aliases or maker.step.name in TRACKS:
            return [from_the_inputs(self._runtime, before, step, own) for own in read]
        stand_ins = {(own.variable, own.leaf): own for own in read}
        results = [stand_ins.get((own.variable, own.leaf), own) for own in maker.results]
        found = self._judge(maker, results)
        earlier = [done for done in before if done is not maker and done.step.name not in SOURCES + TRACKS]
        are_right = all(own.ruling != "wrong" for done in earlier for own in self._evidence(done))
        if all(own.ruling != "wrong" for own in found) and are_right:
            self._vouch([done for done in before if done is not maker])
            return found
        # What reads stray memory is wrong in both runs, and in each in another way.
        if maker.is_unrepeatable and are_right and is_wrong(found) and is_wrong(self._evidence(maker)):
            return found
        # Its last step may have had other arguments, or other results beside this one.
        if earlier or (maker.is_unrepeatable and len(results) > len(read)):
            return [from_the_inputs(self._runtime, before, step, own) for own in read]
        return found

    def _judge(self, done: Done, results: list[Tensor]) -> list[Evidence]:
        return (DerivativeJudge if done.step.name in DERIVES else CallJudge)(self._runtime, done).judge(
            results
        )

    def _evidence(self, done: Done) -> list[Evidence]:
        if done not in self._judged:
            step, found = done.step, []
            if step.name == "input" and not step.is_uninitialised:
                made = step.function(CPU)
                if not same(made, done.results[0].value):
                    found = [exactly(step, done.results[0], made, "the same input on the CPU")]
            elif step.name not in SOURCES + TRACKS:
                found = self._judge(done, done.results)
            # After a result that may differ, another run need not give these values.
            is_fixed = not any(
                own.is_unrepeatable for own in done.ancestors()[:-1] if not own.step.is_uninitialised
            )
            self._judged[done] = [replace(own, is_repeatable=own.is_repeatable and is_fixed) for own in found]
        return self._judged[done]

    def _vouch(self, steps: list[Done], for_a_derivative: bool = False) -> None:
        for done in (done for done in steps if done not in self._sent):
            # Finite differences hold a derivative to its function, though nothing can check that itself.
            if for_a_derivative and all(own.doubt == SAME_KERNEL for own in self._evidence(done)):
                continue
            self._sent.add(done)
            for own in self._evidence(done):
                own.send(self._runtime, is_result=done.step.name != "input")
