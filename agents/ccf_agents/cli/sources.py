"""Keep a command from writing over what it reads."""

from pathlib import Path


def check_not_source(out: Path, *sources: Path | None) -> None:
    for source in sources:
        if source is not None and source.exists() and out.exists() and out.samefile(source):
            raise ValueError(f"{out} is one of the sources; choose another name")
