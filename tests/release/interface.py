"""The public interface as plain data, and what a later version may not change in it.

Commands are read from their `--help`, so nothing here knows of a private module.
"""

import dataclasses
import inspect
import io
import os
import re
from contextlib import redirect_stdout, suppress
from enum import Enum
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from unittest import mock

import gymnasium as gym

import ccf_gym

SNAPSHOT = Path(__file__).with_name("interface.json")
PACKAGES = ("ccf_gym", "ccf_agents", "ccf_agents.control", "ccf_benchmarks")
NEVER_CONSTRUCTED = ("WorldModel", "Memory")  # Users are handed these.
INCIDENTAL = ("Generic", "ReprEnum", "RecordConstructorArgs")  # Bases that no caller relies on.
SPECIAL_METHODS = ("__call__", "__len__", "__iter__", "__getitem__")
POSITIONAL = ("positional_only", "positional_or_keyword", "var_positional")


def describe():
    return {"names": names(), "envs": envs(), "commands": commands()}


def names():
    modules = [import_module(package) for package in PACKAGES]
    return {
        f"{module.__name__}.{name}": describe_object(getattr(module, name))
        for module in modules
        for name in module.__all__
    }


def envs():
    with gym.make(ccf_gym.ENV_IDS[0]) as env:
        options = _plain(env.unwrapped.options)
    steps = {name: gym.spec(name).max_episode_steps for name in ccf_gym.ENV_IDS}
    return {"episode_steps": steps, "options": options}


def commands():
    found = {}
    for script in distribution("ccf-gym").entry_points.select(group="console_scripts"):
        main = script.load()
        for name in re.findall(r"^  (\S+)  ", printed(main, "--help"), re.MULTILINE):
            found[f"{script.name} {name}"] = describe_command(printed(main, name, "--help"))
    return found


def describe_object(value):
    if not inspect.isclass(value):
        return {"parameters": _parameters(value)} if callable(value) else {}
    found = {"members": _members(value)}
    if issubclass(value, Enum):
        found["values"] = {member.name: member.value for member in value}
    elif not issubclass(value, Exception) and value.__name__ not in NEVER_CONSTRUCTED:
        found["parameters"] = _parameters(value)
    foreign = [base for base in value.__mro__[1:-1] if not _is_ours(base)]
    return found | {
        "bases": {base.__name__: {} for base in foreign if base.__name__ not in INCIDENTAL}
    }


def describe_command(text):
    """From tyro's help: each argument's name, what it takes, and its default."""
    tables = text[text.index(" ----") :]
    rows = "\n".join(re.findall(r"^  ( *\S.*?) *$", tables, re.MULTILINE))
    found = {"positionals": [], "flags": {}}
    for entry in re.split(r"\n(?=\S)", rows):
        if entry.startswith("-h, --help"):
            continue
        name, _, takes = re.split(r"  |\n", entry)[0].partition(" ")
        ending = re.fullmatch(r".*\((?:required|default: ?(.*))\)", " ".join(entry.split()))
        argument = {} if ending[1] is None else {"default": ending[1]}
        if name.startswith("-"):
            found["flags"][name] = argument | {"takes": _takes(takes)}
        else:
            found["positionals"].append({"name": name.strip("[]")} | argument)
    return found


def breaks(old, new, where=""):
    """What worked with the `old` description and may not with the `new`. Additions are free."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if old != new or isinstance(old, bool) != isinstance(new, bool):
            yield f"{where} was {old!r} and is {new!r}"
        return
    special = {"parameters": _call_breaks, "positionals": _positional_breaks, "flags": _flag_breaks}
    for key, value in old.items():
        if key not in new:
            yield f"{where} {key} is gone"
        else:
            yield from special.get(key, breaks)(value, new[key], f"{where} {key}")


def _call_breaks(old, new, where):
    for place, (name, was) in enumerate(old.items()):
        kind = was["kind"]
        if kind.startswith("var_"):  # Callers never spell the names of *args and **keywords.
            name = next((other for other in new if new[other]["kind"] == kind), name)
        if name not in new:
            yield f"{where} {name} is gone"
            continue
        widened = new[name]["kind"] == "positional_or_keyword" and kind.endswith("_only")
        yield from breaks(was, new[name] | ({"kind": kind} if widened else {}), f"{where} {name}")
        if kind in POSITIONAL and list(new).index(name) != place:
            yield f"{where} {name} has moved"
    for name in new.keys() - old.keys():
        if "default" not in new[name] and not new[name]["kind"].startswith("var_"):
            yield f"{where} {name} is new and required"


def _positional_breaks(old, new, where):
    yield from breaks(dict(enumerate(old)), dict(enumerate(new)), where)
    for added in new[len(old) :]:
        if "default" not in added:
            yield f"{where} {added['name']} is new and required"


def _flag_breaks(old, new, where):
    for name, was in old.items():
        if name not in new:
            yield f"{where} {name} is gone"
            continue
        yield from breaks(was | {"takes": None}, new[name] | {"takes": None}, f"{where} {name}")
        for lost in sorted(set(was["takes"]) - set(new[name]["takes"])):
            yield f"{where} {name} no longer takes {lost}"
    for name in new.keys() - old.keys():
        if "default" not in new[name]:
            yield f"{where} {name} is new and required"


def _takes(metavar):
    """The alternatives in a metavar: `{None}|INT` gives None and INT; `...` means several."""
    words = re.findall(r"[^\[\]{},|]+", metavar.replace("...", "|...|"))
    return list(dict.fromkeys(word.strip() for word in words if word.strip())) or ["nothing"]


def _is_ours(kind):
    return not kind.__module__.startswith(("builtins", "enum", "typing", "abc", "gymnasium"))


def _members(kind):
    """A field and a property are alike to their readers, so either may become the other."""
    own = [name for base in kind.__mro__ if _is_ours(base) for name in vars(base)]
    own += getattr(kind, "__dataclass_fields__", ())
    found = {}
    for name in sorted(set(own)):
        if name.startswith("_") and name not in SPECIAL_METHODS:
            continue
        member = inspect.getattr_static(kind, name, None)
        if isinstance(member, classmethod | staticmethod):
            found[name] = {"is": "class method", "parameters": _parameters(getattr(kind, name))}
        elif inspect.isfunction(member):
            found[name] = {"is": "method", "parameters": _parameters(member.__get__(kind))}
        else:
            found[name] = {"is": "attribute"}
    return found


def _parameters(function):
    return {
        name: {"kind": each.kind.name.lower()}
        | ({} if each.default is each.empty else {"default": _plain(each.default)})
        for name, each in inspect.signature(function).parameters.items()
    }


def _plain(value):
    if inspect.isclass(value) or inspect.isfunction(value):
        return value.__name__
    if dataclasses.is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def printed(main, *arguments):
    """What a command prints. On a stream with no encoding, tyro draws no boxes."""
    text = io.StringIO()
    with mock.patch.dict(os.environ, COLUMNS="1000"), redirect_stdout(text), suppress(SystemExit):
        main(list(arguments))
    return re.sub(r"\x1b\[[0-9;]*m", "", text.getvalue())
