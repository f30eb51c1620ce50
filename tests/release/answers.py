"""What is asked of a stored model: once of the release, and then of every later version."""

import warnings
from pathlib import Path

import numpy as np
import torch

from ccf_agents import MPCAgent, WorldModel, modes, to_state_space

MODELS = Path(__file__).parent / "models"
STEPS = 16  # Of the stored episode.
SEEN = 8  # Frames that `simulate` starts from.
PLANNED = 4  # Steps of each agent.
QUALITY = ("shift_error", "input_share", "prediction_error", "order_evidence", "gain_error")
SENSOR = ("C", "D", "offset", "noise", "process_noise", "prior_mean", "prior_covariance")


def own_encoder(name):
    """A new, untrained module for the models that need one."""
    nn = torch.nn
    if name == "own-encoder-vectors":
        return nn.Sequential(nn.Linear(4, 8), nn.Tanh())
    if name == "own-encoder-pictures":
        return nn.Sequential(nn.Conv2d(3, 2, 3, 2), nn.BatchNorm2d(2), nn.Flatten())
    return None


def load(name, path=None):
    return WorldModel.load(path or MODELS / f"{name}.safetensors", encoder=own_encoder(name))


def facts(model):
    """What a file states outright, as JSON can hold it."""
    plain = ("observation_shape", "view", "orders", "delay", "dt", "is_linear")
    return {name: getattr(model, name) for name in plain} | {
        "action_bounds": np.array(model.action_bounds).tolist(),
        "angles": model.angles.tolist(),
        "has_reward": model.cost is not None,
        "has_matrices": hasattr(model, "A"),
        "quality": {name: getattr(model.quality, name) for name in QUALITY},
        "doubted": bool(model.quality.problems),
    }


def model_answers(model, given):
    """`given` holds an episode's observations and actions, latents, and strange observations."""
    frames, actions, latents = given["observations"], given["actions"], given["latents"]
    found = {
        "encode": model.encode(frames),
        "encode_strange": model.encode(given["strange"]),
        "novelty": model.novelty(frames),
        "novelty_strange": model.novelty(given["strange"]),
        "filter": model.filter(frames, actions),
        "simulate": model.simulate(frames[:SEEN], actions),
        "step": model.step(latents, actions),
        "step_far": model.step(30 * latents, actions),  # Where a network's inputs are clipped.
        "latent_covariance": model.latent_covariance,
        **{f"sensor_{name}": getattr(model.sensor, name) for name in SENSOR},
    }
    if model.cost is not None:
        found["reward"] = model.reward(latents, actions)
        found["reward_far"] = model.reward(30 * latents, actions)
    if model.is_linear:
        found["A"], found["B"] = model.A, model.B
    if model.view == "state" or (model.is_linear and not model.angles.any()):
        canonical = latents[:, : sum(model.orders)]
        found["step_canonical"] = model.step(canonical, actions)
        found["coefficients_A"], found["coefficients_B"] = model.coefficients(canonical)
    system, at_rest = to_state_space(model), modes(model)
    found |= {f"rest_{name}": getattr(system, name) for name in ("A", "B", "C", "D", "dt")}
    # Modes of one frequency may swap places, and a double pole is split by rounding. The
    # polynomial that has them as roots suffers from neither.
    poles = [mode.pole for mode in at_rest]
    found["rest_poles"] = np.poly(poles + [pole.conjugate() for pole in poles if pole.imag]).real
    fastest = at_rest[-1]
    if abs(fastest.pole - 1) > 0.05 and abs(fastest.pole) > 0.05:
        found["rest_fastest_mode"] = [fastest.frequency, fastest.damping]
    return {name: np.asarray(values, np.float64) for name, values in found.items()}


def agent_answers(model, given):
    """The first actions on the stored episode, whose own actions are the ones applied."""
    found = {
        "plan_goal": _actions(model, given, given["goal"]),
        # At the default effort many actions are at a bound, which a wrong plan would reach too.
        "plan_goal_gently": _actions(model, given, given["goal"], effort=3.0),
    }
    if model.cost is not None:
        found["plan_reward"] = _actions(model, given, None)
    return found


def _actions(model, given, goal, **settings):
    agent, state, chosen = MPCAgent(model, **settings), None, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # A goal need not be a perfect equilibrium.
        agent.set_goal(goal)
        for frame, applied in zip(given["observations"][:PLANNED], given["actions"], strict=False):
            action, state = agent.predict(frame, state)
            state = agent.applied(state, applied)
            chosen.append(action)
    return np.array(chosen)
