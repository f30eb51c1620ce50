"""A user's torch network as the front end."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import Module

from ccf_agents.limits import MAX_SIGNALS, check_count


class OwnNetwork:
    """A private copy of the module, in evaluation mode: one frame's features ignore the batch."""

    def __init__(self, module: Module, device: str = "cpu") -> None:
        if not isinstance(module, Module):
            raise TypeError(f"encoder must be a torch.nn.Module, not {type(module).__name__}")
        self.module, self._device = deepcopy(module).float().to(device).eval(), device

    @classmethod
    def restored(cls, module: Module, arrays: dict[str, NDArray[Any]]) -> "OwnNetwork":
        encoder = cls(module)
        try:
            encoder.module.load_state_dict({k: torch.tensor(v) for k, v in arrays.items()})
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            raise ValueError(f"the encoder is not of the saved one's shape: {reason}") from error
        return encoder

    @property
    def trainable(self) -> dict[str, Tensor]:
        named = self.module.named_parameters()
        return {f"own.{name}": value for name, value in named if value.requires_grad}

    def copy(self, device: str) -> "OwnNetwork":
        return OwnNetwork(self.module, device)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value.cpu().numpy() for name, value in self.module.state_dict().items()}

    def forward(self, observations: NDArray[Any]) -> Tensor:
        batch = torch.from_numpy(np.array(observations, np.float32, order="C")).to(self._device)
        if batch.ndim == 4:
            batch = (batch.permute(0, 3, 1, 2) / 255).contiguous()
        try:
            features = self.module(batch)
        except RuntimeError as error:
            raise ValueError(
                f"the encoder failed on a batch of shape {tuple(batch.shape)}: {error}"
            ) from error
        if not isinstance(features, Tensor) or features.shape[:1] != batch.shape[:1]:
            raise TypeError("the encoder must return one tensor, with a row for each observation")
        features = features.reshape(len(batch), -1)
        check_count("the number of the encoder's features", features.shape[1], MAX_SIGNALS)
        if not features.isfinite().all():
            raise ValueError("the encoder returned NaN or infinity")
        return features.float()

    def __call__(self, observations: NDArray[Any]) -> NDArray[np.float64]:
        with torch.no_grad():
            return self.forward(observations).cpu().double().numpy()
