"""Run one command of a table, importing only that one, and turn bad input into one line."""

import difflib
import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple, NoReturn

from ccf_agents.extras import MissingExtraError

_BAD_INPUT = (ValueError, TypeError, OSError, MemoryError, MissingExtraError)


class Command(NamedTuple):
    """A module whose typed `run(...)` becomes the command's flags, and a line of help."""

    module: str
    summary: str


def dispatch(
    program: str,
    package: str,
    commands: Mapping[str, Command],
    arguments: Sequence[str] | None = None,
) -> None:
    """Run the command that the first argument names. CCF_TRACEBACK=1 shows errors in full."""
    name, *flags = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help"):
        print(_help(program, commands))
    elif name == "--version":
        print(program, import_module("importlib.metadata").version("ccf-gym"))
    elif name in commands:
        _run_guarded(f"{program} {name}", f"{package}.{commands[name].module}", flags)
    else:
        close = difflib.get_close_matches(name, commands, n=1)
        advice = f"did you mean {close[0]}?" if close else f"choose from {', '.join(commands)}"
        _exit(f"{program}: there is no command {name!r}; {advice}", 2)


def _help(program: str, commands: Mapping[str, Command]) -> str:
    width = max(map(len, commands))
    rows = [f"  {name:<{width}}  {command.summary}" for name, command in commands.items()]
    closing = f"`{program} COMMAND --help` lists a command's options."
    return "\n".join([f"usage: {program} COMMAND [OPTIONS]", "", *rows, "", closing])


def _run_guarded(title: str, module: str, flags: list[str]) -> None:
    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        print(f"{title}: warning: {message}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            _run(title, module, flags)
    except KeyboardInterrupt as interrupt:
        _exit("; ".join([f"{title}: interrupted", *map(str, interrupt.args)]), 130)
    except BrokenPipeError:  # As in `ccf envs | head`. Python would fail again on its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except _BAD_INPUT as error:
        if os.environ.get("CCF_TRACEBACK"):
            raise
        _exit(f"{title}: {_describe(error)}", 1)


def _run(title: str, module: str, flags: list[str]) -> None:
    import tyro

    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    run = import_module(module).run
    tyro.cli(
        run,
        prog=title,
        args=flags,
        config=(tyro.conf.FlagCreatePairsOff, tyro.conf.PositionalMetavarFromFieldName),
    )
    sys.stdout.flush()


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(line.strip() for line in str(error).splitlines()) or type(error).__name__


def _exit(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
