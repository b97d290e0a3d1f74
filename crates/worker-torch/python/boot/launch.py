"""Lets faultline into a Python that ignores PYTHONPATH, and then runs its SCRIPT, -m or -c."""

import os
import runpy
import sys


def main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    puts_first = bool(sys.path) and os.path.abspath(sys.path[0]) == here
    runpy.run_path(os.path.join(here, "sitecustomize.py"), run_name="launched")
    (first, *others), variables = sys.argv[1:], globals()
    is_script = first not in ("-m", "-c")
    if puts_first:
        folder = os.path.dirname(os.path.realpath(first)) if is_script else os.getcwd()
        sys.path.insert(0, "" if first == "-c" else folder)
    sys.argv[:] = [first, *(others if is_script else others[1:])]
    # Its own names are gone from here on.
    own = runpy, os
    for name in ("os", "runpy", "sys", "main", "__file__"):
        del variables[name]
    if first == "-m":
        own[0]._run_module_as_main(others[0])
    elif first == "-c":
        exec(compile(others[0], "<string>", "exec"), variables)
    else:
        variables["__file__"] = own[1].path.abspath(first)
        with open(first, "rb") as file:
            code = compile(file.read(), variables["__file__"], "exec")
        exec(code, variables)


main()
