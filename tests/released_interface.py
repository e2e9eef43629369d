"""Describes the `builder` that is on the path: its public names with their arguments, and its commands."""

import importlib
import inspect
import json
import pkgutil
import typing

import builder

# These run on other Pythons, and import what only those have.
_FOR_OTHER_PYTHONS = ("builder.verify.probes.", "builder.apps.finetune.inside.", "builder.host.win32")


def signature(function):
    """A model's own signature depends on whether it has been used yet, so its fields stand in."""
    if not hasattr(function, "model_fields"):
        return inspect.signature(function)
    kind, empty = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
    return inspect.Signature(
        [
            inspect.Parameter(name, kind, default=empty if field.is_required() else None)
            for name, field in function.model_fields.items()
        ]
    )


def parameters(function):
    """Name, kind and whether it may be left out, for each. None where Python itself does not say."""
    try:
        found = signature(function).parameters.values()
    except ValueError:
        return None
    return [(p.name, p.kind.name, p.default is not p.empty) for p in found]


def _members(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("builder.")]
    names = {name for base in own for name in vars(base) if not name.startswith(("_", "model_"))}
    return {name: getattr(kind, name) for name in sorted(names)}


def _is_function(value):
    return callable(value) and inspect.isroutine(inspect.unwrap(value))


def names():
    """Parameters by `module:name`. They are None for a property or a constant of a class."""
    found = {}
    for entry in pkgutil.walk_packages(builder.__path__, "builder."):
        if entry.name.endswith("__main__") or entry.name.startswith(_FOR_OTHER_PYTHONS):
            continue
        for name, value in vars(importlib.import_module(entry.name)).items():
            is_own = getattr(value, "__module__", None) == entry.name and not name.startswith("_")
            if is_own and (inspect.isclass(value) or _is_function(value)):
                found[f"{entry.name}:{name}"] = parameters(value)
                for member, inner in _members(value).items() if inspect.isclass(value) else ():
                    found[f"{entry.name}:{name}.{member}"] = (
                        parameters(inner) if _is_function(inner) else None
                    )
    return found


def _choices(hint):
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    return [choice for inner in typing.get_args(hint) for choice in _choices(inner)]


def _options(command):
    found, hints = {}, typing.get_type_hints(command.callback) if command.callback else {}
    for position, parameter in enumerate(p for p in command.params if p.param_type_name == "argument"):
        found[f"argument {position + 1}"] = {"required": parameter.required}
    for option in (p for p in command.params if p.param_type_name == "option"):
        traits = {
            "required": option.required,
            "switch": option.is_flag,
            "repeats": option.multiple,
            "variable": option.envvar,
            "choices": _choices(hints.get(option.name)),
        }
        found |= dict.fromkeys([*option.opts, *option.secondary_opts], traits)
    return found


def commands():
    """The options of each command."""
    from typer.main import get_command

    from builder.cli.app import app

    found, waiting = {}, [("rocm-build", get_command(app))]
    for words, command in waiting:
        found[words] = _options(command)
        waiting += [(f"{words} {name}", inner) for name, inner in getattr(command, "commands", {}).items()]
    return found


if __name__ == "__main__":
    print(json.dumps({"names": names(), "commands": commands(), "folder": builder.__path__[0]}))
