"""Prints which torch this Python has, without the seconds that importing it takes."""

import sys

# The current folder is the user's, and may have modules of any name.
sys.path[:] = [folder for folder in sys.path if folder]


def describe() -> None:
    import json
    import os
    import runpy
    from importlib import metadata, util

    spec = util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit("it has no torch")
    facts = runpy.run_path(os.path.join(os.path.dirname(spec.origin), "version.py"))
    names = {str(release.metadata["Name"]).lower() for release in metadata.distributions()}
    found = {
        "version": facts["__version__"],
        "toolkits": [name for name in ("cuda", "hip", "xpu") if facts.get(name)],
        "packages": [name.replace("_", "-") for name in names if "torch" in name],
    }
    print(json.dumps(found))


if sys.version_info[:2] < (3, 8):  # noqa: UP036
    sys.exit("it is older than Python 3.8")
describe()
