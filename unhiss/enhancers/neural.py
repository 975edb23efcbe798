"""A trained network behind the Enhancer interface."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.threads import side_by_side
from unhiss.mamba.backend import default_device
from unhiss.networks.base import SAMPLE_RATE, Network


class NeuralEnhancer(Enhancer):
    """Moves `network` to the default device and puts it in evaluation mode. Calls share no state."""

    sample_rate = SAMPLE_RATE

    def __init__(
        self, network: Network, name: str, *, title: str | None = None, weights_sha256: str | None = None
    ) -> None:
        self.device = default_device()
        self.network = network.to(self.device).eval()
        self.name = name
        self.title = title or name
        self.weights_sha256 = weights_sha256
        self.chunk_seconds = network.chunk_seconds
        self.default_steps = network.default_steps
        self.parameter_count = sum(parameter.numel() for parameter in network.parameters())

    @torch.inference_mode()
    def __call__(
        self, audio: NDArray[np.float32], *, steps: int | None = None, seed: int = 0
    ) -> NDArray[np.float32]:
        noisy = torch.from_numpy(np.array(audio, dtype=np.float32, order="C")).to(self.device)
        if self.default_steps is None:
            cleaned = self.network.enhance(noisy)
        else:
            # Every row starts from the seed, so that its result does not depend on what shares its batch.
            cleaned = torch.cat([self._sample(row, steps, seed) for row in noisy.split(1)])
        return cleaned.float().cpu().numpy()

    def _sample(self, noisy: torch.Tensor, steps: int | None, seed: int) -> torch.Tensor:
        generator = torch.Generator(self.device).manual_seed(seed)
        return self.network.enhance(noisy, steps or self.default_steps, generator)

    def map[T, R](self, work: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
        return side_by_side(work, pieces) if self.device.type == "cpu" else map(work, pieces)

    def macs_per_second(self, steps: int | None = None) -> float:
        from unhiss.networks.cost import macs_per_second

        return macs_per_second(self.network, steps or self.default_steps)
