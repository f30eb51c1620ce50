"""A first training for a user's network: to give the outputs of the built-in encoder.

An untrained network's features hardly show the state, and whitening them magnifies every change
of its weights. The objective alone gets nowhere from there.
"""

from functools import partial

import numpy as np
import torch

from ccf_agents.core.arrays import Array
from ccf_agents.core.regression import standard
from ccf_agents.model.encoders.own import OwnNetwork
from ccf_agents.model.job import Job
from ccf_agents.model.journal import Arrays

STEPS = 1500
BATCH = 32
RATE = 3e-3


def distilled(network: OwnNetwork, targets: Array, job: Job) -> OwnNetwork:
    """A copy from whose features a linear layer reads the `targets` of every frame."""
    weights = job.journal.step(partial(_trained, network.copy(job.settings.device), targets, job))
    return OwnNetwork.restored(network.module, weights)


def _trained(network: OwnNetwork, targets: Array, job: Job) -> Arrays:
    frames, observations = job.data.training.frames(), job.data.observations
    rng, steps = np.random.default_rng(job.request.seed), min(STEPS, job.settings.max_steps)
    with torch.no_grad():
        first = network.forward(observations[frames[:BATCH]])
    wanted = torch.as_tensor(standard(targets)).to(first)
    drawn = rng.normal(size=(first.shape[1] + 1, wanted.shape[1])) / np.sqrt(first.shape[1])
    layer = torch.as_tensor(drawn).to(first).requires_grad_()
    weights = [layer, *network.trainable.values()]
    optimiser = torch.optim.Adam(weights, betas=(0.9, 0.99))
    for step in range(steps):
        job.journal.show("Training your encoder", step, steps)
        optimiser.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 100, 2 * (1 - step / steps))
        batch = rng.choice(frames, BATCH)
        read = (network.forward(observations[batch]) - first.mean(0)) @ layer[:-1] + layer[-1]
        optimiser.zero_grad()
        torch.autograd.backward((read - wanted[batch]).square().mean())
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()
    return network.to_arrays()
