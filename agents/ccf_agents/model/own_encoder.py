"""A user's torch network as the front end."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import Module

from ccf_agents.limits import MAX_SIGNALS, check_count
from ccf_agents.model.layout import Parameters


class OwnEncoder:
    """A private copy of the module, in evaluation mode: one frame's features ignore the batch."""

    def __init__(self, module: Module, device: str = "cpu") -> None:
        if not isinstance(module, Module):
            raise TypeError(f"encoder must be a torch.nn.Module, not {type(module).__name__}")
        self._module, self._device = deepcopy(module).float().to(device).eval(), device

    @classmethod
    def restored(cls, module: Module, arrays: Parameters) -> "OwnEncoder":
        encoder = cls(module)
        try:
            encoder._module.load_state_dict({k: torch.tensor(v) for k, v in arrays.items()})
        except RuntimeError as error:
            reason = " ".join(str(error).split())
            raise ValueError(f"the encoder is not of the saved one's shape: {reason}") from error
        return encoder

    @property
    def trainable(self) -> dict[str, Tensor]:
        named = self._module.named_parameters()
        return {f"own.{name}": value for name, value in named if value.requires_grad}

    def copy(self, device: str) -> "OwnEncoder":
        return OwnEncoder(self._module, device)

    def to_arrays(self) -> Parameters:
        return {name: value.cpu().numpy() for name, value in self._module.state_dict().items()}

    def forward(self, observations: NDArray[Any]) -> Tensor:
        batch = torch.tensor(observations, dtype=torch.float32, device=self._device)
        if batch.ndim == 4:
            batch = (batch.permute(0, 3, 1, 2) / 255).contiguous()
        try:
            features = self._module(batch)
        except RuntimeError as error:
            raise ValueError(
                f"the encoder failed on a batch of shape {tuple(batch.shape)}: {error}"
            ) from error
        if not isinstance(features, Tensor) or features.shape[:1] != batch.shape[:1]:
            raise TypeError("the encoder must return one tensor, with a row for each observation")
        features = features.reshape(len(batch), -1)
        check_count("the number of the encoder's features", features.shape[1], MAX_SIGNALS)
        return features

    def __call__(self, observations: NDArray[Any]) -> NDArray[np.float64]:
        with torch.no_grad():
            return self.forward(observations).cpu().double().numpy()
