"""Measured signals are the outputs as they are, and keep their own units."""

from dataclasses import replace
from functools import partial

import numpy as np

from ccf_agents.model.calibrate import maximise_likelihood, minimise_simulation_error, with_sensor
from ccf_agents.model.candidate import AnyCandidate
from ccf_agents.model.dynamics import LatentDynamics
from ccf_agents.model.dynamics.canonical import CanonicalDynamics
from ccf_agents.model.dynamics.layouts import Lags
from ccf_agents.model.families.family import Family
from ccf_agents.model.families.lagged import GOOD_ENOUGH, NETWORKS, lagged_dynamics, linear_dynamics
from ccf_agents.model.families.positions import (
    LinearPositions,
    NonlinearPositions,
    found_layout,
    guessed,
    lags,
    shows_signals,
)
from ccf_agents.model.initialize.outputs import as_signals
from ccf_agents.model.job import Job
from ccf_agents.model.one_step import Canonical
from ccf_agents.model.quality import assess
from ccf_agents.model.score import Score

FINE = 0.01  # Signals predicted this well are taken as they are.
MUCH_BETTER = 0.25


class LinearSignals(Family):
    name = "linear, of the measured signals"
    learned = LinearPositions()

    def applies(self, job: Job) -> bool:
        return super().applies(job) and shows_signals(job)

    def start(self, job: Job) -> Canonical:
        def fitted() -> Canonical:
            return _as_latent(linear_dynamics(_begun(job), job, lambda same: same, measured=True))

        return job.once("linear signals", fitted)

    def refine(self, job: Job) -> AnyCandidate:
        """If no other family is left to try it, a learned function of the signals competes here."""
        plain = self._fitted(job)
        if job.request.outputs != job.request.inputs:
            return plain
        error = (quality := assess(plain)).prediction_error
        if error is not None and error < FINE:
            return plain
        rival = assess(learned := self.learned.fitted(job, job.request.inputs))
        if error is None:
            return learned if rival.input_share > quality.input_share else plain
        return learned if (rival.prediction_error or 0) < MUCH_BETTER * error else plain

    def settles(self, start: Score) -> bool:
        return start.error < FINE and start.error * start.patterns[1] < FINE / 5

    def _fitted(self, job: Job) -> Canonical:
        return self.start(job)


class NonlinearSignals(LinearSignals):
    """It starts as the linear one does, and so takes its order."""

    name = "nonlinear, of the measured signals"
    nonlinear = True
    good_enough = GOOD_ENOUGH  # A pattern in the errors cannot be an encoder's.
    learned = NonlinearPositions()

    def _fitted(self, job: Job) -> Canonical:
        return lagged_dynamics(_begun(job), job, NETWORKS, measured=True)


def calibrated(job: Job, guess: LatentDynamics) -> AnyCandidate:
    """Any dynamics whose latent starts with the signals, fitted from a `guess` of their arrays."""
    signals = as_signals(guessed(job), lags(job, guess.layout.orders, guess.layout.outputs))
    candidate: AnyCandidate = signals.but(dynamics=guess)
    latents = np.random.default_rng(0).normal(size=(1000, guess.layout.size))
    noise = np.full(len(guess.noise_rows), 0.01), np.full(guess.layout.outputs, 0.01)
    simulating = minimise_simulation_error(with_sensor(candidate, latents, *noise), job)
    return maximise_likelihood(simulating, job, noise_only=True)


def _begun(job: Job) -> Canonical:
    def begun() -> Canonical:
        first, outputs = guessed(job), job.data.observations.shape[1]
        least = -(-outputs // job.request.inputs) if job.request.outputs else 1
        layout, evidence = found_layout(job, outputs, least, partial(as_signals, first))
        return as_signals(first, layout).but(order_evidence=evidence)

    return job.once("signals", begun)


def _as_latent(chains: Canonical) -> Canonical:
    """Signals that are the whole state become the latent, so that `step` takes them as they are."""
    layout, sensor, old = chains.layout, chains.plant.sensor, chains.dynamics
    size, matrix = layout.outputs, old.matrix
    if matrix is None or size != layout.memory or np.linalg.cond(sensor.C[:size]) > 1e8:
        return chains
    T = np.eye(layout.size)  # new latent = old latent @ T + shift
    T[:size, :size], shift = (
        sensor.C[:size],
        np.pad(sensor.offset, ((0, 0), (0, layout.size - size))),
    )
    gain = old.wiring.place @ T[:, :size]
    linear = np.asarray(np.linalg.solve(T[:size, :size], matrix.T[:size] @ T[:, :size]), float)
    constant = old.constant @ gain + sensor.offset - sensor.offset @ linear
    lagged = Lags(orders=layout.orders, outputs=size, delay=layout.delay, lags=1)
    direct = replace(
        sensor,
        C=np.eye(layout.size, size),
        offset=0 * sensor.offset,
        process=sensor.process @ gain,
        typical=sensor.typical @ T + shift,
        scatter=T.T @ sensor.scatter @ T,
    )
    dynamics = CanonicalDynamics(lagged, lagged.wiring(), linear, constant, gain)
    return chains.but(dynamics=dynamics, sensor=direct)
