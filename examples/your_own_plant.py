"""Draw your own (A, B) as pictures, and get its poles back from them."""

import numpy as np

import ccf_gym
from ccf_agents import collect, fit

A = np.array([[0.9, 0.3, 0.0], [-0.3, 0.9, 0.1], [0.0, 0.0, -0.5]])
B = np.array([[0.0], [0.2], [1.0]])
model = fit(collect(ccf_gym.from_matrices(A, B), steps=2000), order=3)
print("true   ", np.sort_complex(np.linalg.eigvals(A)).round(2))
print("learned", np.sort_complex(np.linalg.eigvals(model.A)).round(2))
