"""`ccf report`"""

import sys
from pathlib import Path

from rich.console import Console

from ccf_agents.cli.outputs import check_output
from ccf_agents.terminal import say

UNTRUSTWORTHY = 3


def run(
    model: Path,
    rollouts: Path,
    /,
    out: Path | None = None,
    strict: bool = False,
    overwrite: bool = False,
) -> None:
    """Say whether a model can be trusted, why, and what to do; and write a page with the evidence.

    For example:

    ccf report rig.model rig.rollouts

    Args:
        model: A file from `ccf fit`.
        rollouts: The model's own, whose held-out part then judges it, or fresh ones.
        out: The HTML page to write. Default: MODEL.html, unless that exists.
        strict: Exit with status 3 if the model is not trustworthy.
        overwrite: Replace the page.
    """
    from ccf_agents.data.rollouts import Rollouts
    from ccf_agents.model.world_model import WorldModel
    from ccf_agents.report.judging import judge

    page = Path(f"{model}.html") if out is None else out
    kept = out is None and page.exists() and not overwrite
    if not kept:
        check_output(page, overwrite, model, rollouts)
    fitted, data = WorldModel.load(model), Rollouts.load(rollouts)
    with Console(stderr=True).status("Judging"):
        report = judge(fitted, data)
    report.show()
    if kept:
        say(f"{page} exists and was left as it is; pass --overwrite or --out for a new page")
    else:
        report.save(page, title=f"{model.name} on {rollouts.name}")
        say(f"Wrote {page}")
    if strict and not report.trustworthy:
        sys.exit(UNTRUSTWORTHY)
