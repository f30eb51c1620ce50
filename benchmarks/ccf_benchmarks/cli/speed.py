"""`ccf-bench speed`"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, get_args

from ccf_agents.cli.outputs import check_output
from ccf_agents.terminal import say, show
from ccf_benchmarks import markdown
from ccf_benchmarks.speed import record
from ccf_benchmarks.speed.rows import Row, as_table

Part = Literal["fit", "race", "linear", "nonlinear", "startup", "scaling", "envs"]

_TITLES = {
    "fit": "Fitting CCF-Linear-n3d2-v0",
    "race": "Time to good control of CCF-Linear-n3d2-v0",
    "linear": "Frame to action on CCF-Linear-n3d2-v0",
    "nonlinear": "Frame to action on CCF-Nonlinear-n3d2-v0",
    "startup": "Starting",
    "scaling": "More data, from disk",
    "envs": "Stepping and drawing the envs",
}


def run(
    parts: tuple[Part, ...] = get_args(Part),
    large: bool = False,
    out: Path | None = None,
    update: tuple[Path, ...] = (),
) -> None:
    """Time fitting and control on one thread, each figure beside its peer. Use a quiet machine.

    Args:
        parts: What to measure. All of them take about 4 minutes.
        large: Add 200,000 frames to "scaling", which takes up to 5 GB of temporary disk.
        out: A JSON file for the figures, hardware and versions. Its other parts are kept.
        update: Markdown files in which to replace what stands between <!-- speed --> and
            <!-- /speed --> with the tables of all parts, those kept in OUT included.
    """
    from ccf_benchmarks.sweep.execution import one_thread

    for path in filter(None, (out, *update)):
        check_output(path, overwrite=True)
    found = record.read_parts(out)
    for part in parts:
        say(_TITLES[part], "bold")
        with one_thread():
            found[part] = record.as_part(list(_measure(part, large)))
        show(as_table(record.rows_of(found[part])))
        say()
        if out:
            record.write_parts(out, found)
    for path in update:
        markdown.update(path, {"speed": _markdown(found)})


def _measure(part: Part, large: bool) -> Iterable[Row]:
    from ccf_benchmarks.speed import envs, latency, learning, scaling, startup

    measures: dict[Part, Callable[[], Iterable[Row]]] = {
        "fit": learning.measure_fit,
        "race": learning.measure_race,
        "linear": latency.measure_linear,
        "nonlinear": latency.measure_nonlinear,
        "startup": startup.measure_startup,
        "scaling": lambda: scaling.measure_scaling(scaling.SIZES + (scaling.LARGE,) * large),
        "envs": envs.measure_envs,
    }
    return measures[part]()


def _markdown(found: record.Parts) -> str:
    processors = sorted({part["hardware"]["cpu"] for part in found.values()})
    tables = [
        f"### {title}\n\n{markdown.table(as_table(record.rows_of(found[part])))}"
        for part, title in _TITLES.items()
        if part in found
    ]
    return "\n\n".join([f"Measured on one thread of {' and '.join(processors)}.", *tables])
