"""A `-v0` never changes. For a new id or version, run this file to add its rollouts."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from ccf_gym.registry import ENTRIES, MECHANISMS

STORE = Path(__file__).with_name("reference_rollouts.npz")
every_entry = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.id)


def record(entry):
    busy = {"task": "reference", "delay": 1, "process_noise": 0.1, "distractors": 1}
    variants = {
        "default": {},
        "busy": {**busy, "flicker": 0.1, "view": "position" if entry.physical else "state"},
        "mixed": {"obs_type": "mixed", "task": "setpoint"},
    }
    for variant, options in variants.items():
        if entry in MECHANISMS:
            options = options | {"task": "regulation"}
        env = gym.make(entry.id, **options)
        env.reset(seed=0)
        actions = np.sin(np.arange(5 * env.action_space.shape[0]) * 2.0).reshape(5, -1)
        steps = [env.step(action) for action in actions]
        obs = steps[-1][0]
        yield f"{entry.id} {variant} obs", obs["observation"] if isinstance(obs, dict) else obs
        numbers = [[reward, *info["state"]] for _, reward, _, _, info in steps]
        yield f"{entry.id} {variant} rewards and states", np.array(numbers)


@every_entry
def test_rollouts_match_the_stored_ones(entry):
    with np.load(STORE) as stored:
        for key, values in record(entry):
            if values.dtype == np.uint8:  # another BLAS may round a few values the other way
                difference = np.abs(values.astype(int) - stored[key])
                assert difference.max() <= 1, key
                assert difference.sum() <= 10, key
            else:
                np.testing.assert_allclose(values, stored[key], rtol=1e-6, atol=1e-8, err_msg=key)


if __name__ == "__main__":
    recorded = {key: values for entry in ENTRIES for key, values in record(entry)}
    np.savez_compressed(STORE, **recorded | (dict(np.load(STORE)) if STORE.exists() else {}))
