import torch


def disturbed(module, seed):
    """Initial values such as a weight of 1 would hide a kernel that ignores them."""
    torch.manual_seed(seed)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return module
