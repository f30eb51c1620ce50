"""Tables as Markdown, kept up to date in a page between marker comments."""

import re
from collections.abc import Mapping
from pathlib import Path

from ccf_agents.storage import atomic_write
from ccf_agents.terminal import Table, printable, say, show


def publish(title: str, cells: Table, page: Path | None, marker: str) -> None:
    """Print the table; with a `page`, also put it between <!-- marker --> and <!-- /marker -->."""
    say(title, "bold")
    show(cells)
    say()
    if page is not None:
        update(page, {marker: table(cells)})


def table(cells: Table) -> str:
    header, *rows = (" | ".join(map(escaped, row)) for row in (cells.header, *cells.rows))
    rule = "|---" + "|--:" * (len(cells.header) - 1) + "|"
    return "\n".join([f"| {header} |", rule, *(f"| {row} |" for row in rows)])


def update(path: Path, texts: Mapping[str, str]) -> None:
    """Replace what stands between <!-- NAME --> and <!-- /NAME -->, and nothing else."""
    pattern = rf"(<!-- ({'|'.join(map(re.escape, texts))}) -->).*?(<!-- /\2 -->)"
    document, count = re.subn(
        pattern,
        lambda found: f"{found[1]}\n{texts[found[2]]}\n{found[3]}",
        path.read_bytes().decode(),
        flags=re.DOTALL,
    )
    if not count:
        pairs = ", or ".join(f"<!-- {name} --> and <!-- /{name} -->" for name in texts)
        raise ValueError(f"{path} has no place for the tables: it needs {pairs}")
    with atomic_write(path) as temporary:
        temporary.write_bytes(document.encode())


def escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text))
