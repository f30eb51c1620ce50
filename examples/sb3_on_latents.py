"""Train Stable-Baselines3 on the learned latents in place of the pictures."""

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from ccf_agents import LatentObservation, collect, fit

pixels = gym.make("ccf_gym:CCF-MassSpring-v0")
model = fit(collect(pixels, steps=500), order=2)
env = Monitor(LatentObservation(pixels, model, standardize=True))

agent = PPO("MlpPolicy", env, gamma=0.9, n_steps=512, learning_rate=1e-3, seed=0, device="cpu")
before, _ = evaluate_policy(agent, env)
after, _ = evaluate_policy(agent.learn(4000), env)
print(f"mean return: {before:.1f} before training, {after:.1f} after")
