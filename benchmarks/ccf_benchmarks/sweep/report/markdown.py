"""The report as Markdown, and its place between marker comments in a document."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ccf_agents.storage import atomic_write
from ccf_agents.terminal import Table, printable
from ccf_benchmarks.sweep.report import tables
from ccf_benchmarks.sweep.report.curves import Benchmark
from ccf_benchmarks.sweep.report.verdicts import conditions, verdicts

_CAPTION = "Cost over the oracle's (lower is better), after the number of transitions shown:"


def sections(benchmark: Benchmark) -> dict[str, str]:
    """By the name of the marker that each goes between."""
    said = "\n".join(f"- {_escaped(sentence)}" for sentence in verdicts(benchmark))
    seeds = tables.most_seeds(benchmark)
    count = "Each figure is from a single seed." if seeds == 1 else f"Over {seeds} seeds."
    summary = [table(tables.headline(benchmark)), count, said]
    parts = {"headline": [_CAPTION, *summary], "results": [_escaped(conditions(benchmark))]}
    parts["results"] += [*summary, *_details(benchmark)]
    return {name: "\n\n".join(filter(None, blocks)) for name, blocks in parts.items()}


def table(cells: Table) -> str:
    header, *rows = (" | ".join(map(_escaped, row)) for row in (cells.header, *cells.rows))
    rule = "|---" + "|--:" * (len(cells.header) - 1) + "|"
    return "\n".join([f"| {header} |", rule, *(f"| {row} |" for row in rows)])


def update(path: Path, texts: Mapping[str, str]) -> None:
    """Replace what stands between <!-- NAME --> and <!-- /NAME -->, and nothing else."""
    pattern = rf"(<!-- ({'|'.join(texts)}) -->).*?(<!-- /\2 -->)"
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


def _details(benchmark: Benchmark) -> Iterator[str]:
    titled = {"Over all envs": tables.overall(benchmark), "Encoders": tables.encoders(benchmark)}
    titled |= {label: tables.details(curves) for label, curves in benchmark.items()}
    for title, cells in titled.items():
        if cells.rows:
            yield f"### {_escaped(title)}\n\n{table(cells)}"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text))
