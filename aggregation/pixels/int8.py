"""SigLIP's linear layers in 8-bit integers, for processors with VNNI instructions. Import it only with Torch."""

from typing import Any

import torch

#: After GELU little is below zero, so that side gets only so many of the 256 levels.
_BELOW_ZERO = 16


def suits(network: Any) -> bool:
    """Narrow layers gain nothing, and without VNNI the sums would overflow."""
    config = network.config
    return bool(
        config.model_type == "siglip_vision_model"
        and config.hidden_act == "gelu_pytorch_tanh"
        and config.hidden_size >= 512
        and torch.cpu._is_vnni_supported()
    )


def convert(network: Any) -> None:
    """In place. Give the network one picture at a time, since a picture's levels are set by its own range."""
    # The first layer would cause nine tenths of the error.
    for layer in network.encoder.layers[1:]:
        for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            setattr(layer.self_attn, name, _Linear(getattr(layer.self_attn, name)))
        layer.mlp = _Perceptron(layer.mlp)


class _Linear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weight, self.bias = linear.weight.detach(), linear.bias.detach()
        self.steps = weight.abs().amax(dim=1).clamp(min=1e-20) / 127
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack(
            (weight / self.steps[:, None]).round().to(torch.int8), None
        )

    def forward(self, values: torch.Tensor, gelu: bool = False) -> torch.Tensor:
        low, high = map(float, values.aminmax())
        step = (max(high, 0) - min(low, 0)) / 254 or 1.0
        zero = round(0.5 - min(low, 0) / step)
        return self.product(
            torch.add(torch.tensor(zero + 0.5), values, alpha=1 / step), step, zero, self.bias, gelu
        )

    def product(
        self, levels: torch.Tensor, step: float, zero: int, bias: torch.Tensor | None, gelu: bool = False
    ) -> torch.Tensor:
        # Torch is much faster by way of int32.
        rows = levels.flatten(0, -2).to(torch.int32).to(torch.uint8)
        after = ("gelu", [], "tanh") if gelu else ("none", [], "")
        found = torch.ops.onednn.qlinear_pointwise(
            rows, step, zero, self.packed, self.steps, self.zeros, bias, 1.0, 0, torch.float32, *after
        )
        return found.view(*levels.shape[:-1], -1)


class _Perceptron(torch.nn.Module):
    def __init__(self, whole: Any) -> None:
        super().__init__()
        self.first, self.second = _Linear(whole.fc1), _Linear(whole.fc2)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        values = self.first(values, gelu=True)
        # A few patches have huge values here, so each gets levels of its own.
        above, below = values.amax(dim=-1, keepdim=True), values.amin(dim=-1, keepdim=True)
        steps = torch.maximum(above / (255 - _BELOW_ZERO), below / -_BELOW_ZERO).clamp(min=1e-20)
        levels = torch.addcmul(torch.tensor(_BELOW_ZERO + 0.5), values, 1 / steps, out=values)
        return torch.addcmul(self.second.bias, self.second.product(levels, 1.0, _BELOW_ZERO, None), steps)
