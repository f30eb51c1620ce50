"""A planar chain of rigid links on slides and hinges. Points of the plane are complex numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from ccf_gym.arrays import Array, Points
from ccf_gym.systems.base import System

LONGEST_SUBSTEP = 0.02  # seconds
MOST_SUBSTEPS = 200
BUMPER_RATE = 25.0  # rad/s at which all that a slide carries would swing on its bumper
NUDGE = 1e-6


@dataclass(frozen=True)
class Link:
    """A uniform rod, and the joint that ties its near end to the far end of the link before it."""

    hinge: bool  # otherwise it slides along its own heading
    mass: float
    length: float
    damping: float = 0.0  # viscous, in the joint
    drive: float = 0.0  # the force or torque of an action of 1; 0 for a joint without a motor
    heading: float = 0.0  # at q = 0, anticlockwise from that of the link before, or from +x
    travel: float = np.inf  # beyond ±travel a slide meets an elastic bumper


class Linkage(System):
    """M(q) a + C(q, v) v + ∂V/∂q + D v = B u, by Runge-Kutta steps of order 4.

    The state is q, then `constants` numbers that never change (a target's place), then v.
    It is not in canonical form: each joint has a chain, with or without an input.
    """

    def __init__(self, links: Sequence[Link], gravity: float, dt: float, constants: int = 0):
        super().__init__((2,) * len(links))
        self.links, self.gravity, self.dt = tuple(links), gravity, dt
        self.joints, self.positions = len(links), len(links) + constants
        self.size = self.positions + self.joints
        self.input_rows = np.arange(self.positions, self.size)
        self.hinges = np.array([link.hinge for link in links])
        self._masses, self._lengths, self._damping, drives, headings, self._travel = np.array(
            [(k.mass, k.length, k.damping, k.drive, k.heading, k.travel) for k in links], float
        ).T
        self._drives = np.diag(drives)[drives != 0]
        self.inputs = len(self._drives)
        carries = np.tri(self.joints)  # [k, j]: whether joint j moves link k
        self._turns, self._shifts = carries * self.hinges, carries * ~self.hinges
        self._headings = np.cumsum(headings)
        self._to_centres = (carries - np.eye(self.joints) / 2) * self._lengths
        self._spin = self._turns.T * (self._masses * self._lengths**2 / 12) @ self._turns
        self._bumpers = BUMPER_RATE**2 * (self._masses @ self._shifts)
        self.substeps = self._count_substeps()

    def ends(self, state: Array) -> tuple[Points, Points, Points]:
        """Each link's near end, far end and unit heading: (..., size) -> (..., joints) each."""
        q = state[..., : self.joints]
        along = np.exp(1j * (q @ self._turns.T + self._headings))
        far = np.cumsum((self._lengths + q * ~self.hinges) * along, axis=-1)
        return far - self._lengths * along, far, along

    def inertia(self, q: Array) -> Array:
        """(..., joints) -> (..., joints, joints): M(q)."""
        return self._geometry(q)[3]

    def potential(self, q: Array) -> Array:
        """(..., joints) -> (...): V(q) of gravity."""
        near, far, _ = self.ends(q)
        return np.asarray(self.gravity * (near + far).imag @ self._masses / 2)

    def step(self, state: Array, action: Array) -> Array:
        push, h = action @ self._drives, self.dt / self.substeps
        q, v = state[..., : self.joints], state[..., self.positions :]
        for _ in range(self.substeps):
            a1 = self._acceleration(q, v, push)
            a2 = self._acceleration(q + h / 2 * v, v + h / 2 * a1, push)
            a3 = self._acceleration(q + h / 2 * v + h * h / 4 * a1, v + h / 2 * a2, push)
            a4 = self._acceleration(q + h * v + h * h / 2 * a2, v + h * a3, push)
            q, v = q + h * v + h * h / 6 * (a1 + a2 + a3), v + h / 6 * (a1 + 2 * (a2 + a3) + a4)
        successor = np.empty((*v.shape[:-1], self.size))
        successor[...] = state
        successor[..., : self.joints], successor[..., self.positions :] = q, v
        return successor

    def linearize(self, state: Array, action: Array) -> tuple[Array, Array]:
        """By central differences."""
        nudges = NUDGE * np.kron([[1.0], [-1.0]], np.eye(self.size + self.inputs))
        moved = self.step(
            state[..., None, :] + nudges[:, : self.size],
            action[..., None, :] + nudges[:, self.size :],
        )
        ahead, behind = np.split(moved, 2, axis=-2)
        jacobian = (ahead - behind).swapaxes(-1, -2) / (2 * NUDGE)
        return jacobian[..., : self.size], jacobian[..., self.size :]

    def _geometry(self, q: Array) -> tuple[Points, Points, Points, Array]:
        """[k, i]: how slide i moves centre k, and link i's part in its place; then J'm and M."""
        along = np.exp(1j * (q @ self._turns.T + self._headings))[..., None, :]
        slid = self._shifts * along
        arms = self._to_centres * along + slid * q[..., None, :]
        J = 1j * arms @ self._turns + slid
        weighted = J.conj().swapaxes(-1, -2) * self._masses
        return slid, arms, weighted, (weighted @ J).real + self._spin

    def _acceleration(self, q: Array, v: Array, push: Array) -> Array:
        """By d'Alembert: M a = J'm (g - J̇ v) + the forces in the joints."""
        slid, arms, weighted, M = self._geometry(q)
        rate = (v @ self._turns.T)[..., None]
        falling = (arms @ rate**2 - 2j * slid @ (rate * v[..., None])) - 1j * self.gravity
        past = q - np.minimum(np.maximum(q, -self._travel), self._travel)
        own = push - self._damping * v - self._bumpers * past
        return np.asarray(np.linalg.solve(M, (weighted @ falling).real + own[..., None])[..., 0])

    def _count_substeps(self) -> int:
        """Enough for the quickest that damping, gravity or a motor acts, in any pose."""
        poses = np.random.default_rng(0).uniform(-np.pi, np.pi, (32, self.joints)) * self.hinges
        poses[0] = 0
        mobility = np.linalg.inv(self.inertia(poses))
        weight = self.gravity * self._masses @ self._to_centres * self.hinges
        twist = weight + np.abs(self._drives).sum(axis=0) * self.hinges
        damped, pushed = (
            np.abs(np.linalg.eigvals(mobility * each)).max() for each in (self._damping, twist)
        )
        rate = max(1 / LONGEST_SUBSTEP, damped, 2 * np.sqrt(pushed))
        if self.dt * rate > MOST_SUBSTEPS:
            raise ValueError(
                f"this mechanism moves within {1 / rate:.2g} s, too fast to simulate at "
                f"dt={self.dt}. Lower dt, the damping or the drive, or make its links heavier"
            )
        return ceil(self.dt * rate - 1e-9) or 1
