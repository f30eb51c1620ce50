"""`ccf-bench recordings`"""

from functools import partial
from pathlib import Path

from ccf_agents.cli.outputs import check_not_source


def run(
    silverbox: Path | None = None,
    disk: Path | None = None,
    out: Path = Path("runs/recordings.json"),
    again: bool = False,
    page: Path | None = None,
) -> None:
    """Fit a filmed spring, and the public recordings whose files are given.

    Each recording is fitted as a signal and as synthetic pictures, drawn here from that signal.

    Args:
        silverbox: SNLS80mV.csv, from nonlinearbenchmark.org.
        disk: training-val-test-data.csv, from github.com/GerbenBeintema/gym-unbalanced-disk.
        out: Where the scores are kept; a stopped run goes on from them.
        again: Measure again what is already in that file.
        page: A Markdown page whose table to replace.
    """
    from ccf_agents.terminal import Table
    from ccf_benchmarks.ledger import Ledger
    from ccf_benchmarks.markdown import publish
    from ccf_benchmarks.recordings import DISK, SILVERBOX, filmed_spring

    for written in filter(None, (out, page)):
        check_not_source(written, silverbox, disk)
    ledger, rows = Ledger(out, again), []
    for name, recording, path, scale, unit in (
        ("Silverbox", SILVERBOX, silverbox, 1000, "mV"),
        ("unbalanced disk", DISK, disk, 1, "rad"),
    ):
        for pictures, form in enumerate(("as a signal", "as synthetic pictures")):
            if path is not None:
                label = f"{name}, {form}"
                scores = ledger.get(label, partial(recording.measure, path, bool(pictures)))
                error = f"free-run RMSE {scale * scores['rmse']:.3g} {unit}"
                rows.append([label, error, f"{scores['seconds']:.0f}"])
    for view in ("position", "state"):
        label = f"filmed spring, {view} view"
        scores = ledger.get(label, partial(filmed_spring, view))
        error = f"natural frequency off by {scores['frequency_error']:.2%}"
        rows.append([label, error, f"{scores['seconds']:.0f}"])
    publish("Recordings", Table(["", "error", "fit, s"], rows), page, "recordings")
