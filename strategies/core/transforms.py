"""Which calls can be given to a transform of `torch.func`."""

from dataclasses import replace

from torchconform.reference.core.case import Case, Step, leaves
from torchconform.reference.core.transform import target_of

_MOST_CELLS = 1500
_LARGEST_ARGUMENT = 2**20  # a batching rule may allocate a range that long
#: They are about memory, devices or autograd's flags, which the tensors of a transform hide.
_NO_FUNCTIONS = {
    "as_strided", "as_strided_scatter", "asarray", "backward", "cpu", "cuda", "data", "detach_",
    "from_dlpack", "new_tensor", "numpy", "pin_memory", "requires_grad_", "tensor",
}  # fmt: skip
#: The others build a module or an optimiser, or write to out=.
_PURE_SCRIPTS = {
    "builtins.cholesky_of_hermitian_part", "builtins.lstsq_solution", "builtins.unique_eigh",
    "builtins.unique_qr", "builtins.unique_svd",
}  # fmt: skip


def only_call(case: Case) -> Step | None:
    """The case's one call on its inputs, without a clone before it or a backward pass after."""
    steps = case.steps[:-1] if case.steps[-1].model.op == "backward" else case.steps
    if len(steps) == 2 and steps[0].function == "Tensor.clone" and target_of(steps[1]) is steps[0]:
        clone, written = steps
        steps = (written.changed(lambda value: clone.args[0] if value is clone else value),)
    if len(steps) != 1 or not case.inputs or any(x.place == "numpy" for x in case.inputs):
        return None
    [call] = steps
    has_state = call.script and call.function not in _PURE_SCRIPTS
    is_plain = not (has_state or call.no_grad or "out" in call.kwargs)
    return call if is_plain and call.model.op not in _NO_FUNCTIONS and _is_small(call) else None


def untracked(call: Step) -> Step:
    return Case.of(call).with_inputs(lambda x: replace(x, requires_grad=False)).steps[-1]


def _is_small(call: Step) -> bool:
    """A transform adds formulas and moves dims. Long loops and huge arguments are the kernels'."""
    sizes = [max(x.size, x.numel()) for x in Case.of(call).inputs]
    numbers = [abs(n) for n in leaves((call.args, call.kwargs), int)]
    return max(sizes, default=0) <= _MOST_CELLS and max(numbers, default=0) <= _LARGEST_ARGUMENT
