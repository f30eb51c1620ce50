"""`ccf excite`"""

import csv
from pathlib import Path

import numpy as np

from ccf_agents.cli.outputs import check_output
from ccf_agents.data.arrays import Floats
from ccf_agents.data.waveforms import WAVEFORMS, Experiment, Kind
from ccf_agents.limits import MAX_INPUTS, MAX_SEED, check_count
from ccf_agents.storage import atomic_write


def run(
    band: tuple[float, float],
    amplitude: tuple[float, ...],
    seconds: float,
    out: Path,
    kind: Kind = "multisine",
    inputs: tuple[str, ...] = ("input",),
    centre: tuple[float, ...] = (0.0,),
    dt: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Write an input signal with which to identify a rig, as a CSV file with a time column.

    For example:

    ccf excite --band 0.1 2 --amplitude 1 --seconds 100 --inputs force --out input.csv

    Args:
        band: The lowest and the highest frequency to excite, in Hz.
        amplitude: The furthest that an input goes from its centre: one value, or one for each.
        seconds: The signal's length, which is at least a cycle of the lowest frequency.
        out: The file to write.
        kind: Sines across the band; a pseudo-random binary sequence; a sweep; or random levels.
        inputs: The inputs' names. Each gets a signal of its own.
        centre: The operating point: one value, or one for each input.
        dt: Seconds between rows. Default: a round number, with ten rows or more to a cycle.
        seed: Fixes the phases, the sequence or the levels.
        overwrite: Replace OUT.
    """
    check_output(out, overwrite)
    _check_names(inputs)
    sizes, middles = _each("amplitude", amplitude, inputs), _each("centre", centre, inputs)
    if not (sizes > 0).all():
        raise ValueError(f"amplitude must be positive, not {sizes.min():g}")
    plan = Experiment.checked(band, seconds, dt, len(inputs))
    rng = np.random.default_rng(check_count("seed", seed, MAX_SEED, minimum=0))
    signal = WAVEFORMS[kind](plan, rng)
    table = np.column_stack([plan.dt * np.arange(plan.rows), middles + sizes * signal])
    with atomic_write(out) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(["time", *inputs])
        np.savetxt(file, table, "%.10g", ",")
    print(
        f"Wrote {out}: {plan.rows:,} rows, one every {plan.dt:g} s. Its root mean square is "
        f"{np.sqrt(np.square(signal).mean()):.0%} of the amplitude."
    )


def _check_names(names: tuple[str, ...]) -> None:
    check_count("the number of inputs", len(names), MAX_INPUTS)
    if len({"time", *names}) <= len(names):
        raise ValueError(f"the inputs' names must differ, from each other and from time: {names}")
    for name in names:
        if not name[:1].isalpha():  # A spreadsheet would take it for a number or a formula.
            raise ValueError(f"an input's name must begin with a letter, not {name!r}")


def _each(name: str, values: tuple[float, ...], inputs: tuple[str, ...]) -> Floats:
    if len(values) not in (1, len(inputs)) or not np.isfinite(values).all():
        raise ValueError(f"{name} needs one finite value, or one for each input, not {values}")
    return np.array(values)
