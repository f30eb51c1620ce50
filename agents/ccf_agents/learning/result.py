"""What `learn` returns, and how it reads."""

import textwrap
from dataclasses import dataclass

from ccf_agents.control.agent import MPCAgent
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.data.wording import counted
from ccf_agents.learning.exploration import Exploration
from ccf_agents.model.select import Trial
from ccf_agents.model.world_model import WorldModel
from ccf_agents.report import tables
from ccf_agents.report.judging import Report
from ccf_agents.terminal import Table


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """`print` it for what was chosen, why, and the verdict."""

    model: WorldModel
    agent: MPCAgent
    report: Report
    rollouts: Rollouts
    _exploration: Exploration | None
    _aim: str

    @property
    def transitions(self) -> int:
        """Every env step that was taken: there are none but those in `rollouts`."""
        return self.rollouts.transitions

    def __str__(self) -> str:
        lines = [*summary(self), ""]
        if (table := self.report.choices) is not None:
            rows = [table.header, *table.rows]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + [""]
        for headline, paragraphs in self.report.verdict():
            lines += [
                headline,
                *(
                    textwrap.fill(p, 100, initial_indent="  ", subsequent_indent="  ")
                    for p in paragraphs
                ),
            ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"Learned({self.model!r}, {self.report!r}, transitions={self.transitions})"


def summary(learned: Learned) -> list[str]:
    episodes = counted(len(learned.rollouts), "episode")
    data = f"{counted(learned.transitions, 'transition')} in {episodes}"
    explored = "" if learned._exploration is None else f": {learned._exploration}"
    return [
        f"Data: {data}{explored}.",
        f"Model: a {tables.describe(learned.model)}.",
        f"Aim: {learned._aim}.",
    ]


def choices(chosen: Trial, trials: list[Trial]) -> Table:
    """Why it was chosen: each family's error in a free run on held-out data."""

    def row(trial: Trial) -> list[str]:
        layout = trial.score.candidate.layout
        name = trial.family.name + " (chosen)" * (trial.score is chosen.score)
        errors = map(tables.percent, (trial.score.error, trial.score.hidden))
        return [name, tables.order_text(layout), str(layout.outputs), str(layout.delay), *errors]

    header = ["tried", "order", "outputs", "delay", "free-run error", "unexplained in the frames"]
    return Table(header, [row(trial) for trial in trials])
