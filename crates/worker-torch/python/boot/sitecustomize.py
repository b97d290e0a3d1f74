"""Python runs this as it starts, in each process of a command that faultline follows. It imports no torch."""

import importlib.util
import os
import sys
from importlib.machinery import PathFinder


def load(name: str, folders: "list[str]") -> bool:
    spec = PathFinder.find_spec(name, folders)
    if spec is None or spec.loader is None:
        return False
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return True


HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
FOLLOWED = os.path.isdir(os.environ.get("FAULTLINE_SPOOL", ""))
IS_NEW = "faultline_worker" not in sys.modules
if FOLLOWED and IS_NEW and sys.version_info >= (3, 8) and load("faultline_worker", [os.path.dirname(HERE)]):
    importlib.import_module("faultline_worker.inside.start").start()
# The one that this file hides, unless Python has run it already.
if __name__ == "sitecustomize":
    load("sitecustomize", sys.path)
