"""The libraries that TheRock's script makes torch load on import, and whether an SDK has them."""

import ast
import json
from collections.abc import Sequence
from pathlib import Path

from builder.host.process import WINDOWS, Changes, Command

# The lookup that `import torch` will make. Nothing is loaded, so it needs no GPU and no driver.
_LOOKUP = """
import json, sys, rocm_sdk
missing = {} if hasattr(rocm_sdk, "find_libraries") else None
for name in sys.argv[1:] if missing is not None else ():
    try:
        rocm_sdk.find_libraries(name)
    except Exception as error:
        missing[name] = str(error)
print(json.dumps(missing))
"""


def preloaded_libraries(build_script: bytes) -> list[str] | None:
    """This system's list, or None where the script has no plain list of that name."""
    wanted = f"{'WINDOWS' if WINDOWS else 'LINUX'}_LIBRARY_PRELOADS"
    for statement in ast.parse(build_script).body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if name == wanted and isinstance(value, ast.List | ast.Tuple):
                    return [str(item.value) for item in value.elts if isinstance(item, ast.Constant)]
    return None


def missing_libraries(python: Path, names: Sequence[str], changes: Changes) -> dict[str, str] | None:
    """The SDK's own words for each library that it lacks. None if it has no table to look them up in."""
    answer = Command([python, "-I", "-c", _LOOKUP, *names], changes=changes).output()
    missing: dict[str, str] | None = json.loads(answer.splitlines()[-1])
    return missing
