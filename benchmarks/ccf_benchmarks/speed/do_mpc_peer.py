"""do-mpc on the problem of our linear planner."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.linalg import solve_discrete_are

from ccf_agents.core.arrays import Array
from ccf_agents.extras import import_extra


@contextmanager
def _quietly() -> Iterator[None]:
    """It warns of its optional features, and casadi of how do-mpc calls it."""
    with warnings.catch_warnings(action="ignore"):
        yield


class DoMPC:
    """Minimises the sum of z'Qz + u'Ru, with the Riccati cost at the end, for inputs in [-1, 1]."""

    @_quietly()
    def __init__(self, A: Array, B: Array, Q: Array, R: Array, horizon: int) -> None:
        do_mpc, casadi = (import_extra(name, "mpc") for name in ("do_mpc", "casadi"))
        model = do_mpc.model.Model("discrete")
        z, u = model.set_variable("_x", "z", len(A)), model.set_variable("_u", "u", len(R))
        model.set_rhs("z", casadi.DM(A) @ z + casadi.DM(B) @ u)
        model.setup()
        self._mpc = mpc = do_mpc.controller.MPC(model)
        mpc.settings.n_horizon, mpc.settings.t_step = horizon, 1.0
        mpc.settings.supress_ipopt_output()
        mpc.settings.nlpsol_opts["record_time"] = True
        z, u, final = model.x["z"], model.u["u"], solve_discrete_are(A, B, Q, R)
        stage = casadi.bilin(Q, z, z) + casadi.bilin(R, u, u)
        mpc.set_objective(mterm=casadi.bilin(final, z, z), lterm=stage)
        mpc.set_rterm(u=0.0)
        mpc.bounds["lower", "_u", "u"], mpc.bounds["upper", "_u", "u"] = -1.0, 1.0
        mpc.setup()
        mpc.x0 = np.zeros(len(A))
        mpc.set_initial_guess()

    @_quietly()
    def act(self, state: Array) -> Any:
        return np.ravel(self._mpc.make_step(state[:, None])).astype(np.float32)

    @property
    def solve_seconds(self) -> float:
        """Of the last step's solver call alone."""
        return float(self._mpc.solver_stats["t_wall_total"])
