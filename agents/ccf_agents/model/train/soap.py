"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each matrix's gradient covariances.

It is written out here because the networks are so small that a step's cost is its number of
torch calls: pytorch-optimizer's takes 1.5 times as long, and heavyball's, uncompiled, 9 times.
"""

import torch
from torch import Tensor

MOMENTUM = 0.9
MEMORY = 0.97
REFRESH_EVERY = 10
LARGEST_BASIS = 128  # Longer axes keep the standard basis.


class Soap:
    """Updates `weights` in place. All that it remembers is in `state`."""

    def __init__(
        self, weights: dict[str, Tensor], rotate: bool = True, rates: dict[str, float] | None = None
    ) -> None:
        """`rates` are factors on the learning rate of the weights that they name."""
        self._rates = rates or {}
        self.weights = {k: w.detach().view(*w.shape[:1] or (1,), -1) for k, w in weights.items()}
        self.state: dict[str, Tensor] = {}
        for name, weight in self.weights.items():
            self.state[f"{name}.mean"] = torch.zeros_like(weight)
            self.state[f"{name}.square"] = torch.zeros_like(weight)
            for axis, length in enumerate(weight.shape):
                if rotate and 1 < length <= LARGEST_BASIS:
                    self.state[f"{name}.covariance{axis}"] = weight.new_zeros(length, length)
                    self.state[f"{name}.basis{axis}"] = torch.eye(length).to(weight)

    def step(self, gradients: tuple[Tensor, ...], rate: float, count: int) -> None:
        """Take step number `count` (from 1), with the gradients' joint norm clipped at 1."""
        norm = float(torch.cat([gradient.flatten() for gradient in gradients]).norm())
        if not norm < float("inf"):
            return
        rate *= (1 - MEMORY**count) ** 0.5 / (1 - MOMENTUM**count)
        for (name, weight), raw in zip(self.weights.items(), gradients, strict=True):
            gradient = raw.reshape(weight.shape) / max(norm, 1.0)
            self._track(name, gradient, count)
            mean = self.state[f"{name}.mean"].lerp_(gradient, 1 - MOMENTUM)
            rotated = self._rotate(name, torch.stack([gradient, mean]))
            square = self.state[f"{name}.square"].lerp_(rotated[0].square(), 1 - MEMORY)
            update = self._rotate(name, rotated[1] / (square.sqrt() + 1e-12), back=True)
            weight.sub_(update, alpha=rate * self._rates.get(name, 1.0))

    def _rotate(self, name: str, matrix: Tensor, back: bool = False) -> Tensor:
        left, right = self.state.get(f"{name}.basis0"), self.state.get(f"{name}.basis1")
        if left is not None:
            matrix = (left if back else left.T) @ matrix
        return matrix if right is None else matrix @ (right.T if back else right)

    def _track(self, name: str, gradient: Tensor, count: int) -> None:
        for axis, side in enumerate((gradient, gradient.T)):
            covariance = self.state.get(f"{name}.covariance{axis}")
            if covariance is None:
                continue
            covariance.addmm_(side, side.T, beta=MEMORY, alpha=1 - MEMORY)
            if count % REFRESH_EVERY == 2:
                self._refresh(name, axis, covariance)

    def _refresh(self, name: str, axis: int, covariance: Tensor) -> None:
        """One round of orthogonal iteration, with the largest eigenvalues kept first."""
        basis, square = self.state[f"{name}.basis{axis}"], self.state[f"{name}.square"]
        image = covariance @ basis
        order = (image * basis).sum(0).argsort(descending=True, stable=True)
        square.copy_(square.index_select(axis, order))
        image = (image + 1e-7 * covariance.trace() * basis)[:, order] / (covariance.trace() + 1e-30)
        if bool(image.any()):  # Some devices have no QR.
            basis.copy_(torch.linalg.qr(image.cpu())[0])
