"""Rules for autograd's flags and the backward pass."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import autograd

_LEAF = "counting(1, requires_grad=True)"

OPERATIONS = [
    Operation(
        "backward",
        autograd.backward,
        example=f"{_LEAF}.backward()",
        says={
            "values": "backward returns None.",
            "gradient": "Each leaf's grad grows by the derivative of the recorded steps, summed "
            "over all its uses and over the dims that it was broadcast along.",
        },
        rejects={
            "untracked": ("A tensor that requires no grad is refused.", "counting(1).backward()"),
            "non-scalar": (
                "Without a gradient, a tensor of several elements is refused.",
                "counting(2, requires_grad=True).backward()",
            ),
            "mismatch": (
                "A gradient of another shape than the tensor's is refused.",
                "counting(2, requires_grad=True).backward(counting(3))",
            ),
            "overwritten": (
                "A pass is refused once a value that its derivative needs has been overwritten.",
                f"{_LEAF}.exp().add_(1).backward()",
            ),
            "freed": (
                "Without retain_graph, a second pass through a step that saved values is refused.",
                f"y = {_LEAF}.exp(); y.backward(); y.backward()",
            ),
        },
        sharing=None,
        dtypes=dtypes.INEXACT,
        gradient=True,
        effort=0.4,
    ),
    Operation(
        "no_grad",
        autograd.no_grad,
        example=f"""
            x = {_LEAF}
            with torch.no_grad():
                x -= x * 2
            (x * x).backward()
        """,
        says={
            "values": "Under no_grad nothing is recorded: a result requires no grad, a leaf may "
            "be written to, and no gradient flows through the step."
        },
        dtypes=dtypes.INEXACT,
        docs="generated/torch.no_grad.html",
        effort=0.15,
    ),
    Operation(
        "requires_grad",
        autograd.query,
        example=f"({_LEAF} * 2).requires_grad",
        says={
            "values": "A result requires grad if it was recorded from a tensor that does. Every "
            "other tensor is a leaf."
        },
        sharing=None,
        dtypes=dtypes.INEXACT,
        effort=0.2,
    ),
    Operation(
        "requires_grad_",
        autograd.requires_grad_,
        example="counting(2).requires_grad_()",
        says={
            "values": "The tensor keeps its values.",
            "requires-grad": "The flag is set, to True by default. What was computed or viewed "
            "before the flag was switched off still requires grad.",
            "in-place": "The tensor itself is returned, and its version counter does not move.",
        },
        rejects={
            "integer": (
                "An integer or bool tensor cannot require grad.",
                "tensor([1]).requires_grad_()",
            ),
            "non-leaf": (
                "Only a leaf's flag can be switched off.",
                f"{_LEAF}.clone().requires_grad_(False)",
            ),
        },
        effort=0.3,
    ),
    Operation(
        "grad",
        autograd.grad,
        example=f"x = {_LEAF}; (x * 2).backward(); x.grad",
        says={
            "values": "grad is None until a backward pass reaches the tensor as a leaf that "
            "requires grad. Then it holds the gradient.",
            "strides": "A new grad has the strides of a dense leaf, and is otherwise contiguous.",
            "requires-grad": "Without create_graph, a grad requires no grad.",
        },
        dtypes=dtypes.INEXACT,
        effort=0.25,
    ),
    Operation(
        "grad_fn",
        autograd.query,
        example=f"({_LEAF} * 2).grad_fn",
        says={
            "values": "grad_fn is None for a leaf, and a node of the graph for any other tensor."
        },
        sharing=None,
        dtypes=dtypes.INEXACT,
        docs="notes/autograd.html",
        effort=0.2,
    ),
]
