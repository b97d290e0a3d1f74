"""Failures that come from a script's set-up, and show no bug."""

from __future__ import annotations

import ast
import dis
import os
import re
import subprocess
import sys
import traceback

from ..failure import chain, signature

PARSERS = ("argparse", "optparse", "getopt", "click", "typer", "fire", "docopt", "absl", "tyro")
# A worker process or a compiler passes its failure on as text.
QUOTED = re.compile(r"(ModuleNotFoundError: )?No module named '?[\w.]+'?")
NO_DEVICE = re.compile(
    r"Torch not compiled with \w+ enabled|Found no NVIDIA driver|No (CUDA|HIP) GPUs are available"
    r"|No XPU devices are available|PyTorch is not linked with support for \w+ devices"
    r"|The MPS backend is supported on MacOS|Attempting to deserialize object on a \w+ device"
)
CALL_REFUSED = re.compile(r"(\w+)\(\) (missing|takes|got) ")
USAGE = "the script needs an argument, a variable or an answer, and faultline gives it none"


def replaces_its_context(error: BaseException) -> bool:
    """Whether the handler did nothing but raise or exit, as against going on with other work that failed."""
    handled, own = error.__context__ and error.__context__.__traceback__, error.__traceback__
    while own and own.tb_next:
        own = own.tb_next
    if not (handled and own and own.tb_frame is handled.tb_frame) or isinstance(error, AssertionError):
        return False
    raises = dis.opname[own.tb_frame.f_code.co_code[own.tb_lasti]] == "RAISE_VARARGS"
    return raises or isinstance(error, SystemExit)


def mentions(node: ast.AST, *names: str) -> bool:
    return any(getattr(part, "attr", getattr(part, "id", None)) in names for part in ast.walk(node))


def is_usage(error: BaseException, path: str, tree: ast.Module) -> bool:
    frames = list(traceback.walk_tb(error.__traceback__))
    if not frames:
        return False
    frame, line = frames[-1]
    home = frame.f_globals.get("__name__", "").split(".")[0]
    if isinstance(error, SystemExit) and home in PARSERS:
        # Some of them also pass on the status of the work that they ran.
        return error.code == 2 or isinstance(error.code, str)
    if (home == "os" and isinstance(error, KeyError)) or re.match(r"\s*usage\b", str(error), re.IGNORECASE):
        return True
    if frame.f_code.co_filename != path:
        return False
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    around = [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]
    # Statements that share the line are not around each other.
    outer = [node for node in around if hasattr(node, "body")][-1:]
    tests = [node.test for node in outer + around[-1:] if isinstance(node, (ast.If, ast.Assert))]
    if isinstance(error, EOFError):
        return any(mentions(node, "input") for node in around[-1:])
    if re.match("list index out of range|not enough values to unpack", str(error)):
        return any(mentions(node, "argv") for node in around[-1:])
    # As in `if len(sys.argv) < 2: sys.exit(1)`.
    guard = any(mentions(test, "argv") for test in tests)
    return (
        guard
        and isinstance(around[-1], (ast.Expr, ast.Raise, ast.Assert))
        and is_deliberate(error, around[-1])
    )


def is_misuse(error: BaseException, path: str) -> bool:
    """Whether Python refused the arguments of a call to the `faultline` module."""
    refused = CALL_REFUSED.match(str(error)) if isinstance(error, TypeError) else None
    function = refused and getattr(sys.modules.get("faultline"), refused[1], None)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not (refused and function and frames and frames[-1].f_code.co_filename == path):
        return False
    return frames[-1].f_globals.get(refused[1], function) is function


def is_deliberate(error: BaseException, statement: ast.stmt) -> bool:
    return isinstance(error, SystemExit) or not isinstance(statement, ast.Expr)


def find(error: BaseException, path: str, tree: ast.Module) -> str | None:
    """The slip in its own words, without those of any exception around it."""
    if is_usage(error, path, tree):
        return f"{signature(error)}; {USAGE}"
    if is_misuse(error, path):
        return f"{signature(error)}; that is a function of the `faultline` module"
    if NO_DEVICE.search(signature(error)):
        return f"{signature(error)}; the script names a device that is not here, so use faultline.device()"
    if isinstance(error, OSError) and "cannot open shared object file" in signature(error):
        return signature(error)
    for inner in chain(error, replaces_its_context):
        around = "" if inner is error else f" (inside {type(error).__name__})"
        if isinstance(inner, ImportError):
            kind = "" if type(inner) in (ImportError, ModuleNotFoundError) else "ImportError: "
            return kind + signature(inner) + around
    of_a_child = error.stderr if isinstance(error, subprocess.CalledProcessError) else None
    told = f"{signature(error)} {os.fsdecode(of_a_child or '')}"
    quoted = None if isinstance(error, AssertionError) else QUOTED.search(told)
    missing = quoted and quoted.group(0).split(": ")[-1]
    return missing and f"ModuleNotFoundError: {missing} (inside {type(error).__name__})"
