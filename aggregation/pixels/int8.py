"""SigLIP's and DINOv2's linear layers in 8-bit integers, for processors with VNNI. It imports Torch."""

from typing import Any

import torch

#: GELU gives no less than the first, so values below zero get only so many of the 256 levels.
_GELU_LEAST, _BELOW_ZERO = -0.17, 16
#: Added to a small number in single precision, it leaves that number, rounded, in the lowest byte.
_ROUNDER = 2.0**23
_NARROWEST = 384


def convert(network: Any) -> bool:
    """In place, if the network is of a known kind and gains; and says so. Then give it one picture at a time.

    The first layer stays as it is, since it would cause most of the error.
    """
    config = network.config
    # Without VNNI the sums would overflow, and narrow layers gain nothing.
    if not torch.cpu._is_vnni_supported() or getattr(config, "hidden_size", 0) < _NARROWEST:
        return False
    if config.model_type == "siglip_vision_model" and config.hidden_act == "gelu_pytorch_tanh":
        layers, name, last = network.encoder.layers, "self_attn", "out_proj"
    elif config.model_type == "dinov2" and config.hidden_act == "gelu":
        layers, name, last = network.encoder.layer, "attention", "o_proj"
    else:
        return False
    # Older releases of Transformers, and the largest DINOv2, have other parts.
    if not (hasattr(getattr(layers[0], name), last) and hasattr(layers[0].mlp, "fc1")):
        return False
    for layer in layers[1:]:
        whole = getattr(layer, name)
        setattr(layer, name, _Attention(whole, getattr(whole, last), config.num_attention_heads))
        layer.mlp = _Perceptron(layer.mlp)
    return True


class _Linear:
    """Several layers with one input are run as one."""

    def __init__(self, *layers: torch.nn.Linear) -> None:
        weight = torch.cat([layer.weight.detach() for layer in layers])
        self.bias = torch.cat(
            [torch.zeros(len(one.weight)) if one.bias is None else one.bias.detach() for one in layers]
        )
        self.steps = weight.abs().amax(dim=1).clamp(min=1e-20) / 127
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack(
            (weight / self.steps[:, None]).round().to(torch.int8), None
        )

    def __call__(self, rows: torch.Tensor, gelu: bool = False) -> torch.Tensor:
        low, high = map(float, rows.aminmax())
        step = (max(high, 0) - min(low, 0)) / 254 or 1.0
        zero = round(0.5 - min(low, 0) / step)
        levels = torch.add(torch.tensor(_ROUNDER + zero), rows, alpha=1 / step)
        return self.product(levels, step, zero, self.bias, gelu)

    def product(
        self, levels: torch.Tensor, step: float, zero: int, bias: torch.Tensor | None, gelu: bool = False
    ) -> torch.Tensor:
        rows = levels.view(torch.int32).to(torch.uint8)
        after: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")
        return torch.ops.onednn.qlinear_pointwise(
            rows, step, zero, self.packed, self.steps, self.zeros, bias, 1.0, 0, torch.float32, *after
        )


class _Attention(torch.nn.Module):
    def __init__(self, whole: Any, last: torch.nn.Linear, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.first, self.second = _Linear(whole.q_proj, whole.k_proj, whole.v_proj), _Linear(last)

    def forward(self, hidden_states: torch.Tensor, *mask: None, **unused: Any) -> tuple[torch.Tensor, None]:
        (patches,) = hidden_states
        query, key, value = (
            self.first(patches).view(1, len(patches), 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        )
        mixed = torch.nn.functional.scaled_dot_product_attention(query, key, value)
        return self.second(mixed.transpose(1, 2).reshape(patches.shape))[None], None


class _Perceptron(torch.nn.Module):
    def __init__(self, whole: Any) -> None:
        super().__init__()
        self.first, self.second = _Linear(whole.fc1), _Linear(whole.fc2)

    def forward(self, hidden_states: torch.Tensor) -> torch.Tensor:
        (patches,) = hidden_states
        rows = self.first(patches, gelu=True)
        # A few patches have huge values here, so each gets levels of its own.
        steps = (rows.amax(dim=1, keepdim=True) / (255 - _BELOW_ZERO)).clamp(min=-_GELU_LEAST / _BELOW_ZERO)
        levels = torch.addcmul(torch.tensor(_ROUNDER + _BELOW_ZERO), rows, 1 / steps, out=rows)
        product = self.second.product(levels, 1.0, _BELOW_ZERO, None)
        return torch.addcmul(self.second.bias, product, steps)[None]
