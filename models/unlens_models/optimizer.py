"""The optimiser of the live models."""

from collections import defaultdict

import torch
from torch import Tensor, nn


class Muon(torch.optim.Optimizer):
    """Momentum whose updates are orthogonalised, so that every direction of a layer learns.

    torch's own takes no convolutions, and computes in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, weights: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        # As a group, which may be empty: a UNet of one level and no blocks has nothing inside.
        super().__init__([{"params": weights}], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for shape, weights in by_shape.items():
            gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
            state = self.state[weights[0]]
            momentum = state.setdefault("momentum", torch.zeros_like(gradients))
            updates = _orthogonalised(gradients.lerp(momentum.lerp_(gradients, 0.05), 0.95))
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(weights, updates.reshape(-1, *shape).unbind(), alpha=-group["lr"])


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps bring every singular value close enough to 1."""
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


def muon_and_adam(model: nn.Module, rate: float, decay: float) -> list[torch.optim.Optimizer]:
    """Muon for the convolutions inside the UNets, and Adam for their ends and the biases."""
    inner: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for name, parameter in model.named_parameters():
        (inner if ".unet." in name and parameter.ndim == 4 else rest).append(parameter)
    return [
        Muon(inner, rate, decay),
        torch.optim.Adam(rest, rate / 4, betas=(0.9, 0.99), fused=True),
    ]
