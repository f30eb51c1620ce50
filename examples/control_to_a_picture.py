"""Bring two coupled masses to where a picture shows them."""

import gymnasium as gym
import numpy as np

from ccf_agents import MPCAgent, collect, fit

env = gym.make("ccf_gym:CCF-Chain-m2d2-v0", task="setpoint")
agent = MPCAgent(fit(collect(env, steps=2000), order=2))

obs, info = env.reset(seed=1)  # obs["goal"] is the picture
memory = None
for _ in range(50):
    action, memory = agent.predict(obs, state=memory)
    obs, _, _, _, info = env.step(action)
miss = np.linalg.norm(info["state"] - info["goal"]) / np.linalg.norm(info["goal"])
print(f"ended {miss:.1%} of the goal's distance away")
