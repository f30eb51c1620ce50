"""The demo's page."""

from typing import Any

import numpy as np

from ccf_agents.report.page import COLOURS, INK, Page
from ccf_agents.report.plots import unit_circle
from ccf_benchmarks.demo import results
from ccf_benchmarks.demo.contest import ENV_ID, Contest, make_env
from ccf_benchmarks.demo.film import side_by_side
from ccf_benchmarks.scoring import fresh_transitions

TITLE = "ccf-gym: from pixels to control"
FRAMES_PER_SECOND = 8
PLOTTED_EPISODES = 15


def compose(contest: Contest) -> Page:
    page = Page(TITLE, f"{ENV_ID}, system seed {contest.system_seed}: 6 hidden states, 2 inputs")
    page.text(
        "The discs' positions are a nonlinear mixture of a linear plant's state, and the task is "
        "to bring them to rest. The learner is given 64x64 pictures, the random inputs that drove "
        "the plant, the rewards, and the order. It sees no state and no matrix."
    )
    caption = "The first scored episode: the same start under each agent."
    page.animation(caption, side_by_side(contest), FRAMES_PER_SECOND)
    page.table(results.agents(contest))
    page.text(results.COST_RATIO)
    _states(page, contest)
    _dynamics(page, contest)
    return page


def _states(page: Page, contest: Contest) -> None:
    page.heading("Latents against true states")
    page.text(f"On fresh episodes: {results.identification(contest)}.")
    fresh = fresh_transitions(make_env(contest.system_seed), PLOTTED_EPISODES)
    latents, orders = contest.model.encode(fresh.observations), contest.model.orders
    caption = "Latent k against true state k, with no permutation. Each chain has its own scale."
    with page.figure(caption, len(orders), orders[0], height=4.4) as grid:
        for k, axes in enumerate(grid.flat):
            colour = COLOURS[k // orders[0]]
            axes.plot(fresh.states[:, k], latents[:, k], ".", color=colour, markersize=3)
            axes.set(xlabel=f"true z{k + 1}", ylabel=f"latent {k + 1}")


def _dynamics(page: Page, contest: Contest) -> None:
    page.heading("Learned against true dynamics")
    page.text(
        "In canonical form, each state of a chain becomes the one before it. These coefficients "
        "give each chain's last state."
    )
    page.table(results.coefficients(contest))
    caption = f"Poles. The largest distance from the truth is {contest.scores.pole_error:.1e}."
    with page.figure(caption, height=3.4) as grid:
        _poles(grid[0, 0], contest)


def _poles(axes: Any, contest: Contest) -> None:
    true, learned = map(np.linalg.eigvals, (results.true_plant(contest).A, contest.model.A))
    unit_circle(axes)
    axes.plot(true.real, true.imag, "o", color=INK, markersize=11, mfc="none", label="true")
    axes.plot(learned.real, learned.imag, "x", color=COLOURS[1], mew=1.8, label="learned")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
