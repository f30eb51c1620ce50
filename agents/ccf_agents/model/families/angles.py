"""Things that turn full circle about a fixed pivot, seen without their speeds.

There are no gradient cycles, since they squeeze the circle where it is busiest.
"""

from ccf_agents.model import one_step
from ccf_agents.model.candidate import Evidence
from ccf_agents.model.dynamics.drift import Shape
from ccf_agents.model.dynamics.layouts import AngleLags
from ccf_agents.model.families.family import Family
from ccf_agents.model.families.lagged import NETWORKS, lagged_dynamics
from ccf_agents.model.families.positions import lags
from ccf_agents.model.initialize.angles import goes_round, motion_loss, solve_angles
from ccf_agents.model.initialize.front_ends import begin, first_look
from ccf_agents.model.initialize.orders import NEARLY_BEST, Orders, lag_orders, longest_order
from ccf_agents.model.initialize.realization import with_direct_sensor
from ccf_agents.model.job import Job
from ccf_agents.model.one_step import Learned, with_layout
from ccf_agents.model.score import INCOMPLETE, Score

TURNS = 0.1  # A free-run error below which the angles are taken to be the plant's.


class Angles(Family):
    name = "angles"
    periodic = True

    def applies(self, job: Job) -> bool:
        request = job.request
        if request.view == "state" or request.periodic is not None:
            return bool(request.periodic)
        return goes_round(first_look(job, _layout(job, (2,) * request.inputs)))

    def start(self, job: Job) -> Learned:
        request = job.request
        begun = begin(job, _layout(job, request.orders or (2,) * request.inputs))
        solved = solve_angles(begun)[0]
        if request.orders is None:
            orders, evidence = _orders(solved, job)
            solved = with_layout(solved, _layout(job, orders, begun.layout.delay))
            solved = solved.but(order_evidence=evidence)
        shapes: dict[bool | None, tuple[Shape | None, ...]] = {
            False: (None,),
            True: NETWORKS,
            None: (None, *NETWORKS),
        }
        return lagged_dynamics(solved, job, shapes[request.nonlinear], measured=False)

    def settles(self, start: Score) -> bool:
        return start.error < TURNS and start.hidden < INCOMPLETE


def _layout(job: Job, orders: Orders, delay: int = 0) -> AngleLags:
    plain = lags(job, orders, job.request.outputs, delay)
    return AngleLags(
        orders=orders, outputs=plain.outputs, delay=delay, coupled=plain.coupled, lags=plain.lags
    )


def _orders(solved: Learned, job: Job) -> tuple[Orders, Evidence]:
    """A linear fit cannot judge a nonlinear plant. There, lags beyond two are left to the drift."""
    inputs, delay = job.request.inputs, solved.layout.delay
    least = -(-solved.layout.outputs // inputs)

    def quick_fit(orders: Orders) -> Learned:
        laid_out = with_layout(solved, _layout(job, orders, delay))
        return with_direct_sensor(one_step.regressed(laid_out))

    if job.request.nonlinear is False:
        return lag_orders(job, quick_fit, least, delay)
    first, second = losses = motion_loss(solved, 1), motion_loss(solved, 2)
    order = min(1 if first < NEARLY_BEST * second else 2, longest_order(job))
    return (order * least,) * inputs, (losses,) * inputs
