"""The baselines' picture encoder, and off-policy networks that share it."""

from typing import Any

import gymnasium as gym
import torch
from stable_baselines3.common.policies import ActorCriticPolicy, ContinuousCritic
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import Tensor, nn


class PictureEncoder(BaseFeaturesExtractor):
    """Two convolutions and a normalised layer, on pictures less their background.

    It takes (batch, height, width, channels) values from 0 to 255. The first convolution is 8x8
    with stride 4, computed as 2x2 on blocks of 4x4 pixels, which is faster on a CPU.
    """

    background: Tensor

    def __init__(
        self, observation_space: gym.spaces.Box, background: Tensor, width: int, bfloat16: bool
    ) -> None:
        super().__init__(observation_space, width)
        self._dtype = torch.bfloat16 if bfloat16 else torch.float32
        self.register_buffer("background", _blocks(background[None].round()).to(self._dtype))
        self.convolutions = nn.Sequential(
            nn.Conv2d(self.background.shape[1], 16, 2),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 32, 4, stride=2),
            nn.ReLU(inplace=True),
        )
        self.linear = nn.Linear(self.convolutions(self.background.float()).numel(), width)
        self.norm = nn.LayerNorm(width)

    def forward(self, pictures: Tensor) -> Tensor:
        inputs = _blocks(pictures).to(self._dtype).sub_(self.background).mul_(1 / 128)
        with torch.autocast(inputs.device.type, torch.bfloat16, self._dtype == torch.bfloat16):
            maps = self.convolutions(inputs)
            features = self.linear(maps.permute(0, 2, 3, 1).flatten(1))
        return torch.tanh(self.norm(features.float()))


def _blocks(pictures: Tensor) -> Tensor:
    """(batch, 4h, 4w, c) -> a new (batch, 16c, h, w), channels last in memory."""
    batch, height, width, _ = pictures.shape
    rows, columns = height // 4, width // 4
    cut = pictures[:, : 4 * rows, : 4 * columns].contiguous().view(batch, rows, 4, columns, -1)
    words = cut.view(torch.int32)  # Moving four bytes at a time is that much faster.
    moved = words.transpose(2, 3).reshape(batch, rows, columns, -1).view(pictures.dtype)
    return moved.permute(0, 3, 1, 2)


class PixelPPOPolicy(ActorCriticPolicy):
    """Hands pictures to the encoder as bytes, without a copy in floats."""

    def extract_features(self, obs: Any, features_extractor: Any = None) -> Any:
        return self.features_extractor(obs)


class _SharedEncoding:
    """One encoder for actor, critics and targets, which encodes each batch once."""

    def __init__(self, encoder: nn.Module) -> None:
        self._encoder = encoder
        self._recent: list[tuple[Tensor, Tensor]] = []

    def __call__(self, pictures: Tensor, trained: bool) -> Tensor:
        features = next((found for seen, found in self._recent if seen is pictures), None)
        if features is None:
            features = self._encoder(pictures)
            self._recent = [*self._recent[-1:], (pictures, features)]
        return features if trained else features.detach()


class _Critic(ContinuousCritic):
    encoding: _SharedEncoding

    def forward(self, obs: Tensor, actions: Tensor) -> tuple[Tensor, ...]:
        inputs = self._inputs(obs, actions)
        return tuple(network(inputs) for network in self.q_networks)

    def q1_forward(self, obs: Tensor, actions: Tensor) -> Tensor:
        return self.q_networks[0](self._inputs(obs, actions))  # type: ignore[no-any-return]

    def _inputs(self, obs: Tensor, actions: Tensor) -> Tensor:
        # Actions that carry gradients are the actor's, whose loss must not reach the encoder.
        return torch.cat([self.encoding(obs, trained=not actions.requires_grad), actions], dim=1)


class _Width(BaseFeaturesExtractor):
    """Tells Stable-Baselines3 how many features there will be."""


class _CriticTrainsEncoder:
    """The critics' loss alone trains the encoder.

    Stable-Baselines3 offers an encoder each for actor and critics, at three times the cost, or
    one that only the actor trains.
    """

    def __init__(self: Any, *arguments: Any, encoder: PictureEncoder, **keywords: Any) -> None:
        encoding = self._encoding = _SharedEncoding(encoder)
        keywords["features_extractor_class"] = _Width
        keywords["features_extractor_kwargs"] = {"features_dim": encoder.features_dim}
        super().__init__(*arguments, **keywords)
        self.encoder = encoder
        self.critic.optimizer.add_param_group({"params": list(encoder.parameters())})
        for actor in (self.actor, getattr(self, "actor_target", self.actor)):
            actor.extract_features = lambda obs, _: encoding(obs, trained=False)

    def make_critic(self: Any, features_extractor: Any = None) -> ContinuousCritic:
        critic = _Critic(**self._update_features_extractor(self.critic_kwargs, features_extractor))
        critic.encoding = self._encoding
        return critic.to(self.device)


class PixelSACPolicy(_CriticTrainsEncoder, SACPolicy):
    pass


class PixelTD3Policy(_CriticTrainsEncoder, TD3Policy):
    pass
