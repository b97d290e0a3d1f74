//! What a report's code needs to run here, and to say whether the bug is there.

use regex_lite::Captures;

use super::output::VALUE;
use super::python::{self, Names};
use crate::pattern;

/// The names that mean the same in every report.
const IMPORTS: &[(&str, &str)] = &[
    ("contextlib", "import contextlib"),
    ("copy", "import copy"),
    ("functools", "import functools"),
    ("gc", "import gc"),
    ("io", "import io"),
    ("itertools", "import itertools"),
    ("math", "import math"),
    ("os", "import os"),
    ("random", "import random"),
    ("re", "import re"),
    ("sys", "import sys"),
    ("time", "import time"),
    ("warnings", "import warnings"),
    ("deepcopy", "from copy import deepcopy"),
    ("partial", "from functools import partial"),
    ("faultline", "import faultline"),
    ("mx", "import mlx.core as mx"),
    ("np", "import numpy as np"),
    ("numpy", "import numpy"),
    ("onnx", "import onnx"),
    ("ort", "import onnxruntime as ort"),
    ("ov", "import openvino as ov"),
    ("scipy", "import scipy"),
    ("torch", "import torch"),
    ("F", "import torch.nn.functional as F"),
    ("nn", "from torch import nn"),
    ("optim", "from torch import optim"),
    ("tensor", "from torch import tensor"),
    ("Tensor", "from torch import Tensor"),
    ("Variable", "from torch.autograd import Variable"),
    ("gradcheck", "from torch.autograd import gradcheck"),
];

/// What nothing defines, and no import is known for.
pub fn unknown_names(source: &str) -> Vec<String> {
    let has_all = pattern(r"import \*").is_match(source);
    let is_unknown = |name: &String| !has_all && IMPORTS.iter().all(|(known, _)| known != name);
    Names::of(source).needed.into_iter().filter(is_unknown).collect()
}

pub fn missing_imports(source: &str) -> String {
    let needed = Names::of(source).needed;
    IMPORTS.iter().filter(|(name, _)| needed.contains(*name)).map(|(_, line)| format!("{line}\n")).collect()
}

/// With the device of the run wherever it names a GPU. The CPU stays, as the side to compare with.
pub fn on_any_device(source: &str) -> String {
    let changes = [
        (r#"["'](?:cuda|mps|xpu)(?::0)?["']"#, "faultline.device().type"),
        (r"\.(?:cuda|xpu)\(0?\)", ".to(faultline.device())"),
        (r"\btorch_directml\.device\(0?\)", "faultline.device()"),
        (r"\btorch\.(?:backends\.)?(?:cuda|mps|xpu)\.is_(?:available|built)\(\)", "True"),
        (r"\btorch\.(?:cuda|mps|xpu)\.synchronize\(\)", "faultline.synchronize()"),
        (r"\btorch\.(?:cuda|mps|xpu)\.empty_cache\(\)", "faultline.empty_cache()"),
        (r"\bimport torch_directml\b", "pass"),
    ];
    changes.into_iter().fold(source.to_owned(), |source, (old, new)| {
        let masked = python::masked(&source);
        let in_code = |found: &Captures| {
            let is_code = found.get(0).is_some_and(|own| !masked[own.start()..].starts_with(' '));
            if is_code { new } else { &found[0] }.to_owned()
        };
        pattern(old).replace_all(&source, in_code).into_owned()
    })
}

/// Where its last check of a value ends. To ask for a device, a layout or a version is no such check.
fn end_of_its_asserts(masked: &str) -> Option<usize> {
    let (check, set_up) = (
        pattern(r"(^|[\s.;:])(assert(\b|_|[A-Z])|gradcheck\(|gradgradcheck\()"),
        pattern(r"^\s*assert (True\b|.*(is_available|is_contiguous|is_cuda|__version__))|raise_exception"),
    );
    let is_a_check = |text: &str| check.is_match(text) && !set_up.is_match(text);
    python::statements(masked).into_iter().rfind(|own| is_a_check(&masked[own.clone()])).map(|own| own.end)
}

/// Whether it fails by itself on a wrong value.
pub fn asserts(source: &str) -> bool {
    end_of_its_asserts(&python::masked(source)).is_some()
}

/// Its asserts may then be those of a healthy first part.
pub fn prints_a_value_after_its_asserts(source: &str) -> bool {
    let masked = python::masked(source);
    end_of_its_asserts(&masked).is_some_and(|end| pattern(r"\bprint\(.*[A-Za-z]").is_match(&masked[end..]))
}

/// Whether it goes on after any error of the framework.
pub fn swallows_errors(source: &str) -> bool {
    let any_error = pattern(r"(?m)^\s*except(\s*:|.*\b(Exception|RuntimeError|NotImplementedError)\b)");
    catches(source) && any_error.is_match(&python::masked(source))
}

/// Whether it may swallow the very exception that the report is about.
pub fn catches(source: &str) -> bool {
    let masked = python::masked(source);
    pattern(r"(?m)^\s*except\b").is_match(&masked) && !pattern(r"(?m)^\s*raise\b").is_match(&masked)
}

pub fn prints_what_it_catches(source: &str) -> bool {
    let named = pattern(r"(?m)^\s*except\b.* as (\w+):");
    named.captures_iter(source).any(|found| pattern(&format!(r"print\(.*\b{}\b", &found[1])).is_match(source))
}

/// A line that holds the result against what the code itself calls the right one, with room for any rounding.
pub fn comparison(source: &str) -> Option<String> {
    let masked = python::masked(source);
    let last = |names: &str| {
        Some(
            pattern(&format!(r"(?m)^\(?(?:\w+, *)*({names})(?:, *\w*)*\)? *=[^=]"))
                .captures_iter(&masked)
                .last()?[1]
                .to_owned(),
        )
    };
    let pairs = [
        ("actual|got", "expected|want"),
        (
            r"\w*compiled_(?:out|res)\w*|\w*(?:out|res)\w*_compiled",
            r"\w*eager_(?:out|res)\w*|\w*(?:out|res)\w*_eager",
        ),
    ];
    let (actual, expected) =
        pairs.into_iter().find_map(|(actual, expected)| last(actual).zip(last(expected)))?;
    Some(format!(
        "\nboth = [torch.as_tensor(own).detach().cpu().cdouble().flatten() for own in ({actual}, {expected})]\n\
        if len(both[0]) == len(both[1]) > 0:\n    \
        typical = both[1].abs().nan_to_num(0, 0, 0).mean().item()\n    \
        torch.testing.assert_close(*both, rtol=0.05, atol=0.001 + 0.05 * typical, equal_nan=True)\n"
    ))
}

/// Has what the code prints in `_printed`.
pub const CAPTURED: &str = "contextlib.redirect_stdout(io.StringIO()) as _printed";

/// Lines that fail if the code has printed just these values.
pub fn unlike(values: &[String]) -> String {
    format!(
        "\n# The report shows these values. TODO check that they are the wrong ones.\nprint(_printed.getvalue())\nimport re\n\
        _values = \" \".join(filter(None, re.findall(r\"{VALUE}\", _printed.getvalue())))\n\
        assert _values != \"{}\", \"it prints the same values as in the report: \" + _printed.getvalue()\n",
        values.join(" ")
    )
}

/// Lines that fail if the code has printed the words of this exception, which is quoted.
pub fn without(words: &str, exception: &str) -> String {
    format!(
        "\n# The code catches the report's exception, and prints it.\nprint(_printed.getvalue())\n\
        assert {words} not in _printed.getvalue(), {exception}\n"
    )
}

/// With all that follows its imports inside a `with` of these contexts.
pub fn within(contexts: &str, source: &str) -> String {
    let (masked, import) = (python::masked(source), pattern(r"^((import|from) |\s*$)"));
    let work = python::statements(&masked).into_iter().find(|own| !import.is_match(&masked[own.clone()]));
    let (imports, work) = source.split_at(work.map_or(source.len(), |own| own.start));
    format!(
        "{}\nwith {contexts}:\n{}",
        if imports.trim().is_empty() { String::new() } else { format!("{}\n", imports.trim_end()) },
        python::indented(if work.is_empty() { "pass\n" } else { work })
    )
}
