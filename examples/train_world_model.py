"""Learn a spring from pictures that show only its position, and read off its physics."""

import gymnasium as gym

from ccf_agents import learn, modes

env = gym.make("ccf_gym:CCF-MassSpring-v0", view="position", stiffness=6.25, mass=1.0)
model = learn(env, steps=1000).model
for mode in modes(model):
    print(f"{mode.frequency:.2f} rad/s (true: 2.5), damping ratio {mode.damping:.3f}")
