"""Plants a small error in any function of torch: 0.1% in float32 results, or in their gradients."""

import functools
from pkgutil import resolve_name

import torch

ERROR = 1e-3


def wrong_value(result):
    """Only the last element is off: by one, if it is an integer."""
    wrong = result.detach().clone(memory_format=torch.contiguous_format).flatten()
    if result.dtype is torch.float32:
        wrong[-1] *= 1 + ERROR
    elif result.dtype in (torch.int64, torch.bool, torch.complex64):
        wrong[-1] = wrong[-1] * (1 + ERROR) if result.is_complex() else wrong[-1] ^ True
    result.data.copy_(wrong.view(result.shape))


def wrong_gradient(result):
    if result.grad_fn and result.dtype in (torch.float32, torch.complex64):
        result.register_hook(lambda grad: grad * (1 + ERROR))


def plant(path, spoil):
    """An optimiser's step returns nothing, so its first parameter stands for its result."""
    owner, _, name = path.rpartition(".")
    sound = getattr(resolve_name(owner), name)

    @functools.wraps(sound)
    def faulty(*args, **kwargs):
        result = first = sound(*args, **kwargs)
        if args and isinstance(args[0], torch.optim.Optimizer):
            first = args[0].param_groups[0]["params"][0]
        while isinstance(first, (tuple, list)) and first:
            first = first[0]
        if type(first) is torch.Tensor and first.numel() and _is_plain(first):
            spoil(first)
        return result

    setattr(resolve_name(owner), name, faulty)


def _is_plain(tensor):
    """Whether it can be written to, so that the fault never turns into an error."""
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return not is_wrapped and torch._debug_has_internal_overlap(tensor) != 1
