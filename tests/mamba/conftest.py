import pytest
import torch


@pytest.fixture(scope="session")
def on_backend():
    """Runs a module on one back end, and returns its output followed by every gradient."""

    def run(backend, module, x, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("UNHISS_BACKEND", backend)
            x = x.detach().requires_grad_()
            y = module(x, *arguments)
            weights = torch.randn(y.shape, generator=torch.Generator().manual_seed(1)).to(y)
            return [y.detach(), *torch.autograd.grad(y, [x, *module.parameters()], weights)]

    return run


@pytest.fixture(scope="session")
def assert_same():
    def check(found, expected, tolerance=1e-4):
        for index, (a, b) in enumerate(zip(found, expected, strict=True)):
            assert a.shape == b.shape
            assert (a - b).abs().max() <= tolerance * (b.abs().max() + 0.1), f"tensor {index} differs"

    return check
