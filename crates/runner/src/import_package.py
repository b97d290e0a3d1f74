"""Imports the package whose name the runner has written in below."""

import importlib
from importlib import metadata

NAME = "PACKAGE"
files = metadata.files(NAME) or []
modules = sorted(file.parts[0] for file in files if file.parts[1:] == ("__init__.py",))
usual = NAME.replace("-", "_")
if modules:
    importlib.import_module(usual if usual in modules else modules[0])
