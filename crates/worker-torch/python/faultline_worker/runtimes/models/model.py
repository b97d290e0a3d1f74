"""An ONNX file with values for its inputs, and the smaller models that can be cut from it."""

from __future__ import annotations

import os
from typing import Any, Dict, Iterator

import numpy
import onnx
from onnx import helper, numpy_helper

from ...failure import Failure
from ..arrays import NAMES

Values = Dict[str, Any]
FLOATS = ("f64", "f32", "bf16", "f16")
# Of a dimension that the file leaves open, after the first.
OPEN_SIZE = 32
# Protocol Buffers hold no more.
LARGEST = 2**31 - 1


def is_float(value: Any) -> bool:
    return NAMES.get(getattr(value, "dtype", None)) in FLOATS


def needs(node: Any) -> Iterator[str]:
    """Its inputs, and what the graphs inside it take from around them."""
    yield from filter(None, node.input)
    for graph in (own.g for own in node.attribute if own.HasField("g")):
        own_names = {own.name for own in (*graph.input, *graph.initializer)}
        own_names.update(name for inner in graph.node for name in inner.output)
        yield from (name for inner in graph.node for name in needs(inner) if name not in own_names)


def declared(name: str, value: Any) -> Any:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def widest(values: Iterator[Any]) -> str:
    names = {NAMES.get(value.dtype) for value in values}
    return next((name for name in FLOATS if name in names), "f32")


class Model:
    def __init__(self, path: str, seed: int) -> None:
        try:
            self.proto = onnx.load(path, format="protobuf")
        except Exception as error:
            remedy = "if it is a Git LFS pointer, fetch the file; keep its weights beside it"
            raise Failure("setup", f"it cannot be read as an ONNX model ({error}); {remedy}") from error
        graph = self.proto.graph
        if not graph.node:
            raise Failure("setup", "it is no ONNX model, or one without a node")
        if sum(len(own.raw_data) for own in graph.initializer) > LARGEST:
            raise Failure("setup", "its weights are past the limit of 2 GiB; export a part of it")
        self.constants: Values = {own.name: numpy_helper.to_array(own) for own in graph.initializer}
        # Old files list their weights as inputs too.
        inputs = [own for own in graph.input if own.name not in self.constants]
        del graph.input[:]
        graph.input.extend(inputs)
        graph.name, self.proto.ir_version = "work", max(self.proto.ir_version, 4)
        self.beside = os.path.splitext(path)[0] + ".npz"
        self.are_given = os.path.exists(self.beside)
        given = self._read_inputs() if self.are_given else None
        random = numpy.random.default_rng(seed)
        self.inputs: Values = {own.name: self._input(own, given, random) for own in inputs}

    def _read_inputs(self) -> Values:
        try:
            return dict(numpy.load(self.beside))
        except Exception as error:
            name = os.path.basename(self.beside)
            raise Failure("setup", f"{name} cannot be read ({error}); write it with numpy.savez") from error

    def _input(self, value: Any, given: Values | None, random: Any) -> Any:
        kind, file = value.type.tensor_type, os.path.basename(self.beside)
        dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type) if kind.elem_type else None
        if dtype not in NAMES:
            raise Failure(
                "unsupported", f"its input `{value.name}` is no tensor of a dtype that the judge knows"
            )
        sizes = [own.dim_value if own.dim_value > 0 else None for own in kind.shape.dim]
        if given is None:
            shape = [size or (OPEN_SIZE if at else 1) for at, size in enumerate(sizes)]
            if NAMES[dtype] in FLOATS:
                return numpy.asarray(random.standard_normal(shape)).astype(dtype)
            # Any table has these two rows, and a mask of zeros would hide everything.
            return numpy.asarray(random.integers(int("mask" in value.name), 2, shape)).astype(dtype)
        if value.name not in given:
            raise Failure("setup", f"{file} has no array `{value.name}`; it has {', '.join(given)}")
        array = given[value.name]
        fits = array.ndim == len(sizes) and all(own in (None, size) for own, size in zip(sizes, array.shape))
        if kind.HasField("shape") and not fits:
            raise Failure(
                "setup", f"`{value.name}` in {file} is {list(array.shape)}, and the model takes {sizes}"
            )
        return numpy.array(array, dtype, order="C")

    def dtype(self) -> str:
        """Of most of its weights, or else of its inputs."""
        weights = [own for own in self.constants.values() if is_float(own) and own.size > 1]
        return widest(iter([max(weights, key=lambda own: own.size)] if weights else self.inputs.values()))

    def part(self, nodes: list[Any], values: Values, more: tuple[str, ...] = ()) -> tuple[Any, Values]:
        """A model of these nodes, and its inputs. It gives out what none of them uses, and `more`."""
        made = {name: None for node in nodes for name in node.output if name}
        used = {name: values[name] for node in nodes for name in needs(node) if name not in made}
        inside = {name for node in nodes for name in needs(node)}
        # Weights and sizes stay constants, as fusions and compilers expect them.
        inputs = {name: own for name, own in used.items() if name in self.inputs or self._varies(name, own)}
        inputs = inputs or dict(list(used.items())[:1])
        graph = helper.make_graph(
            nodes,
            "work",
            [declared(*own) for own in inputs.items()],
            [declared(name, values[name]) for name in made if name not in inside or name in more],
            [numpy_helper.from_array(own, name) for name, own in used.items() if name not in inputs],
        )
        facts = {"opset_imports": self.proto.opset_import, "functions": self.proto.functions}
        return helper.make_model(graph, ir_version=self.proto.ir_version, **facts), inputs

    def _varies(self, name: str, value: Any) -> bool:
        return name not in self.constants and (is_float(value) or value.size > 8)
