"""Published tables: shown in the terminal, and kept up to date in a page between two markers."""

import re
from pathlib import Path

from ccf_agents.storage import atomic_write
from ccf_agents.terminal import Table, say, show


def publish(title: str, table: Table, page: Path | None, marker: str) -> None:
    """Print the table; with a `page`, also put it between <!-- marker --> and <!-- /marker -->."""
    say(f"{title}", "bold")
    show(table)
    say()
    if page is None:
        return
    lines = [table.header, ["---", *["--:"] * (len(table.header) - 1)], *table.rows]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    name = re.escape(marker)
    between = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    text, found = between.subn(lambda match: match[1] + body + match[2], page.read_text("utf-8"))
    if not found:
        raise ValueError(f"{page} has no lines <!-- {marker} --> and <!-- /{marker} -->")
    with atomic_write(page) as temporary:
        temporary.write_text(text, "utf-8")
