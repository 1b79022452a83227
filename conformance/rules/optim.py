"""Rules for optimisers and for the clipping of gradients."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import optim
from torchconform.strategies.core.forms import Strategy

_DTYPES = dtypes.FLOATS * 3 + dtypes.INEXACT + (dtypes.float32,) * 2
_ONE_STEP = "[counting(2)], [[ones(2)]]"
_SHARED = (
    "The single-tensor, foreach and fused implementations agree. Each group follows its own "
    "options, and a parameter without a gradient is left alone."
)


def _optimizer(name: str, strategy: Strategy, values: str, **rejects: tuple[str, str]) -> Operation:
    return Operation(
        name,
        strategy,
        example=f"{name}([counting(2)], [[ones(2)], [counting(2)]], lr=0.5)",
        says={
            "values": f"{values} {_SHARED}",
            "shape": "A parameter's state has its shape.",
            "dtype": "A parameter's state has its dtype and device.",
            "requires-grad": "No step joins autograd's graph.",
            "keeps-inputs": "The gradients and the settings stay as they are.",
        },
        rejects={
            "no-parameters": ("An empty list of parameters is refused.", f"{name}([], [], lr=0.5)"),
            "setting": (
                "A negative rate, decay, momentum or eps is refused, as is a beta outside [0, 1).",
                f"{name}({_ONE_STEP}, lr=-0.5)",
            ),
            "fused-and-foreach": (
                "Asking for both of these implementations is refused.",
                f"{name}({_ONE_STEP}, lr=0.5, fused=True, foreach=True)",
            ),
            **rejects,
        },
        sharing=("updates-in-place", "Parameters keep their memory, and the state has its own."),
        dtypes=_DTYPES,
        docs=f"generated/torch.optim.{name}.html",
        releases={"rejects-fused-and-foreach": ">=2.3"} if name == "SGD" else {},
        effort=0.4,
    )


OPERATIONS = [
    _optimizer(
        "SGD",
        optim.sgd,
        "Each step moves a parameter by lr times its gradient with weight decay, or with momentum "
        "by a buffer that starts as the first such gradient.",
        nesterov=(
            "Nesterov momentum needs a momentum, and no dampening.",
            f"SGD({_ONE_STEP}, lr=0.5, nesterov=True)",
        ),
    ),
    _optimizer(
        "Adam",
        optim.adam,
        "Each step moves a parameter by lr times the running mean of its gradients with weight "
        "decay, over eps plus the root of that of their squares, both corrected for their bias.",
    ),
    _optimizer(
        "AdamW",
        optim.adam,
        "Each step scales a parameter by 1 - lr * weight_decay, and then moves it as Adam does.",
    ),
    Operation(
        "clip_grad_norm_",
        optim.clip_grad_norm_,
        example="clip_grad_norm([zeros(2), zeros(1)], [counting(2), ones(1)], 1.0)",
        says={
            "values": "It gives the norm of all gradients as one vector. Where that is above "
            "max_norm, they are scaled by max_norm / (norm + 1e-6).",
            "shape": "The norm is 0-dim.",
            "dtype": "The norm has the real dtype that the gradients promote to.",
            "requires-grad": "Clipping does not join autograd's graph.",
            "keeps-inputs": "The parameters stay as they are.",
        },
        rejects={
            "non-finite": (
                "With error_if_nonfinite, a norm that is NaN or infinite is refused.",
                "clip_grad_norm([zeros(1)], [tensor([nan])], 1.0, error_if_nonfinite=True)",
            )
        },
        sharing=("scales-in-place", "The gradients keep their memory."),
        dtypes=_DTYPES,
        docs="generated/torch.nn.utils.clip_grad_norm_.html",
        effort=0.4,
    ),
]
