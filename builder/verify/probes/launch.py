"""Calls one probe and prints its answer. Arguments: the marker, the file, the function, its arguments as JSON."""

import importlib
import json
import os
import runpy
import signal
import sys
import traceback
from pathlib import Path


def main() -> None:
    marker, file, function, arguments = sys.argv[1:]
    # The probes' file names must not hide a package that torch imports.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    try:
        probe = runpy.run_path(file)[function]
        answer = {"value": probe(importlib.import_module("torch"), *json.loads(arguments))}
    except Exception as error:
        answer = {"error": "".join(traceback.format_exception_only(type(error), error))}
    print(f"\n{marker}{json.dumps(answer)}", flush=True)
    # Unloading a GPU runtime is slow and can hang, and says nothing about this check.
    if sys.platform == "win32":
        os.kill(os.getpid(), signal.SIGTERM)
    os._exit(0)


if __name__ == "__main__":
    main()
