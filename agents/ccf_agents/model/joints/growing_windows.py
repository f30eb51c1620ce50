"""Fit a mechanism on ever longer windows: short ones find the terms, and long ones their sizes."""

from dataclasses import replace

import numpy as np

from ccf_agents.core.arrays import Array, thin
from ccf_agents.model.candidate import Candidate
from ccf_agents.model.dynamics.mechanism import MOST_SUBSTEPS, Mechanism
from ccf_agents.model.encoders import Encoder
from ccf_agents.model.job import Job
from ccf_agents.model.joints.elements import Element
from ccf_agents.model.joints.shooting import Shooting, curvature
from ccf_agents.model.joints.stepwise import Library, choose_terms
from ccf_agents.model.settings import MAX_DELAY

_STEPS = 4, 8, 16, 32, 64
_ALWAYS = 16  # Longer windows are for noisy or finely sampled signals,
_NOISY = 0.1  # of which this share of the motion's curvature stays unexplained.
_HOPELESS = 0.7  # If this share stays even on the second length, the search ends.
_GROWTH = 1.8  # If windows twice as long bend by less than this much more, they show only noise.
_SEARCH_STEPS, _POLISH_STEPS = 800, 5000  # In all windows together.
_FEWEST_WINDOWS = 40
_INTEGRATION_ERROR = 0.01  # Of a step's change of speed.


def fit_mechanism(begun: Candidate[Encoder, Mechanism], library: Library, job: Job) -> Shooting:
    mechanism, found = begun.dynamics, None
    longest = begun.data.training.typical_steps() - mechanism.layout.delay - 1
    if longest < 2:
        raise ValueError("the episodes are too short for a mechanism with this delay")
    lengths = sorted({min(steps, longest) for steps in _STEPS})
    bends = [curvature(begun.outputs[thin(begun.data.training.windows(n), 500)]) for n in lengths]
    while len(lengths) > 1 and (bends[1] < _GROWTH * bends[0]).all():
        del lengths[0], bends[0]
    for steps in lengths:
        if found is not None and steps > _ALWAYS and found.unexplained.max() < _NOISY:
            break
        job.journal.show(f"choosing terms on {steps} steps")
        found = choose_terms(shooting(begun, mechanism, steps, _SEARCH_STEPS), library)
        if steps > lengths[0] and found.unexplained.max() > _HOPELESS:
            return found
        mechanism = with_substeps(found)
        if job.settings.delay is None:
            mechanism = _with_whole_delay(mechanism, begun.dynamics.layout.delay + 1)
        if mechanism is not found.mechanism:
            found = choose_terms(shooting(begun, mechanism, steps, _SEARCH_STEPS), library)
            mechanism = found.mechanism
    assert found is not None
    return shooting(begun, mechanism, found.inputs.shape[1], _POLISH_STEPS).improved(5, 1e-3)


def shooting(
    begun: Candidate[Encoder, Mechanism],
    mechanism: Mechanism,
    steps: int,
    most: int,
    elements: tuple[Element, ...] = (),
) -> Shooting:
    delay = mechanism.layout.delay
    windows = begun.data.training.windows(steps + delay, -(-steps // 4))
    outputs, inputs = begun.at(thin(windows, max(most // steps, _FEWEST_WINDOWS)))
    return Shooting.of(mechanism, outputs[:, delay:], inputs[:, :steps], elements)


def with_substeps(fit: Shooting) -> Mechanism:
    """With as many as it takes for more to change little."""
    (states, acting), size, count = fit.points, len(fit.scale), 1

    def changes(substeps: int) -> Array:
        held = replace(fit.mechanism, substeps=substeps, timing=np.zeros((1, 1)))
        return (held.move(states, acting) - states)[:, size:]

    fine = changes(MOST_SUBSTEPS)
    allowed = _INTEGRATION_ERROR * np.abs(fine).mean(0)
    while count < MOST_SUBSTEPS and not (np.abs(changes(count) - fine).mean(0) <= allowed).all():
        count *= 2
    return (
        fit.mechanism if count == fit.mechanism.substeps else replace(fit.mechanism, substeps=count)
    )


def _with_whole_delay(mechanism: Mechanism, longest: int) -> Mechanism:
    """An input whose timing lies outside its step belongs to the step before or after."""
    layout, timing = mechanism.layout, mechanism.timing.item()
    delay = int(
        np.clip(layout.delay - np.sign(timing) * (abs(timing) > 0.6), 0, min(longest, MAX_DELAY))
    )
    if delay == layout.delay:
        return mechanism
    shifted = mechanism.timing + (delay - layout.delay)
    return replace(mechanism, layout=replace(layout, delay=delay), timing=shifted)
