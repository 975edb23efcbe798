"""One update of a module's weights: Muon on its matrices if the recipe asks, and AdamW on the rest."""

import math
from collections import defaultdict
from typing import Any, cast

import torch
from torch import Tensor, nn

from unhiss.training import distributed
from unhiss.training.recipe import Recipe
from unhiss.training.replay import Replayed

_MOMENTUM = 0.95


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def orthogonalise(matrices: Tensor) -> Tensor:
    """Moves every singular value of a stack of matrices near to 1, by Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    x = x.bfloat16() if _has_fast_bfloat16(x.device) else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT if tall else x).bfloat16()  # Half as much for processes to exchange.


class Muon(torch.optim.Optimizer):
    """Unlike torch's, it takes convolutions too, and treats all matrices of one shape in one product."""

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                by_shape[len(weight), weight[0].numel()].append(weight)
            directions = [self._direction(weights) for weights in by_shape.values()]
            stacks = distributed.map_in_parts(orthogonalise, directions)
            torch._foreach_mul_(group["params"], 1 - group["lr"] * group["weight_decay"])
            for (shape, weights), updates in zip(by_shape.items(), stacks, strict=True):
                # This scale gives the updates the size of AdamW's, so that both can share one rate.
                steps = updates.float().contiguous() * (group["lr"] * (0.2 * math.sqrt(max(shape))))
                torch._foreach_sub_(
                    weights, [step.view_as(w) for step, w in zip(steps, weights, strict=True)]
                )

    def _direction(self, weights: list[Tensor]) -> Tensor:
        gradients = torch.stack([cast(Tensor, weight.grad).flatten(1) for weight in weights])
        momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradients))
        momentum.lerp_(gradients, 1 - _MOMENTUM)
        return gradients.lerp_(momentum, _MOMENTUM)


class Optimiser:
    def __init__(self, module: nn.Module, recipe: Recipe) -> None:
        self.recipe = recipe
        self.weights: list[Tensor] = list(module.parameters())
        matrices, decayed, exempt = [], [], []
        for name, weight in module.named_parameters():
            # A depthwise filter or an output layer of a few rows is no matrix in Muon's sense.
            if recipe.optimiser == "muon" and weight.ndim > 1 and min(weight.shape[:2]) >= 8:
                matrices.append(weight)
            elif name.rpartition(".")[2] in ("dt_bias", "A_log", "D"):
                exempt.append(weight)
            else:
                decayed.append(weight)
        groups: list[dict[str, Any]] = [{"params": decayed}, {"params": exempt, "weight_decay": 0.0}]
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(groups, recipe.rate, recipe.betas, weight_decay=recipe.weight_decay, fused=True)
        ]
        if matrices:
            self.parts.append(Muon(matrices, {"lr": recipe.rate, "weight_decay": recipe.weight_decay}))
        # A tensor, so that a replayed update finds the current value.
        self._rate = self.weights[0].new_zeros(())
        self._apply = Replayed(self._update) if distributed.size() == 1 else self._update

    def gradient(self, loss: Tensor) -> Tensor:
        """One vector for all weights. A last element makes it not finite if the loss is not."""
        gradients = torch.autograd.grad(loss, self.weights, materialize_grads=True)
        return torch.cat([*(gradient.flatten() for gradient in gradients), 0 * loss.detach()[None]])

    def descend(self, gradient: Tensor, rate: float) -> bool:
        """Takes one step, unless the gradient is not finite in any process."""
        gradient = distributed.mean(gradient)
        norm = float(gradient.norm())
        if not math.isfinite(norm):
            return False
        if self.recipe.clip_norm and norm > self.recipe.clip_norm:
            gradient *= self.recipe.clip_norm / norm
        self._rate.fill_(rate)
        self._apply(gradient)
        return True

    def _update(self, gradient: Tensor) -> None:
        pieces = gradient[:-1].split([weight.numel() for weight in self.weights])
        for weight, piece in zip(self.weights, pieces, strict=True):
            weight.grad = piece.view(weight.shape)
        for part in self.parts:
            for group in part.param_groups:
                # Here, as a resumed run brings the groups of the device that it was saved on.
                group.update(lr=self._rate, capturable=gradient.is_cuda)
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)
