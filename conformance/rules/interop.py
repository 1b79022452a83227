"""Rules for tensors to and from Python, NumPy and DLPack."""

from torchconform.rules.copying import CAST
from torchconform.rules.creation import INTEGER_GRAD, RAGGED
from torchconform.spec.operation import Operation
from torchconform.strategies import interop

_BACKWARD = "array([1.0, 2.0], strides=(-1,), offset=1)"
_SAME_LAYOUT = "Where memory is shared, so are the strides and the first element's address."
_CONVERTS = {
    "values": f"The result has the data's values. In another dtype they are {CAST}",
    "dtype": "The result has the given dtype and device. By default they are the data's own, or "
    "for Python numbers the default dtype of their highest category, on the host.",
    "shape": "The result has the data's shape.",
}


OPERATIONS = [
    Operation(
        "as_tensor",
        interop.as_tensor,
        example="torch.as_tensor(counting(2, 3), dtype=torch.float64)",
        says=_CONVERTS
        | {"strides": f"{_SAME_LAYOUT} A copy of a tensor without gaps keeps its strides."},
        rejects={
            "ragged": (RAGGED, "torch.as_tensor([[1, 2], [3]])"),
            "negative-stride": (
                "An array that would be shared is refused if it has a negative stride.",
                f"torch.as_tensor({_BACKWARD})",
            ),
        },
        sharing=(
            "shares-or-copies",
            "Where dtype and device stay, a tensor is returned itself and an ndarray's memory is "
            "shared. Anything else is copied.",
        ),
        gradient=True,
    ),
    Operation(
        "asarray",
        interop.asarray,
        example="torch.asarray(counting(2, 3), copy=True, requires_grad=True)",
        says=_CONVERTS
        | {
            "strides": _SAME_LAYOUT,
            "requires-grad": "The result requires grad if that is asked for, or if the input "
            "does, whose history it then has.",
        },
        rejects={
            "ragged": (RAGGED, "torch.asarray([[1, 2], [3]])"),
            "unshareable": (
                "copy=False is refused where memory cannot be shared.",
                "torch.asarray(counting(2), dtype=torch.float64, copy=False)",
            ),
            "integer-grad": (INTEGER_GRAD, "torch.asarray([1], requires_grad=True)"),
        },
        sharing=(
            "shares-or-copies",
            "The memory of a tensor or an ndarray is shared, unless dtype or device change or "
            "copy=True is given. Anything else is copied.",
        ),
        gradient=True,
        releases={"requires-grad": ">=2.13"},  # requires_grad=False was the default before
        pinned=["torch.asarray(array([[1.0, 2.0], [3.0, 4.0]]))"],
    ),
    Operation(
        "from_dlpack",
        interop.from_dlpack,
        example="torch.from_dlpack(array([[1.0, 2.0], [3.0, 4.0]]))",
        says={
            "values": "The result has the values of the tensor or ndarray.",
            "dtype": "The result has the data's dtype, and its device unless another is given.",
            "strides": _SAME_LAYOUT,
            "requires-grad": "The result does not require grad.",
        },
        rejects={
            "non-array": (
                "An object without a DLPack form is refused.",
                "torch.from_dlpack([1])",
            ),
            "unshareable": (
                "copy=False is refused where memory cannot be shared.",
                f"torch.from_dlpack({_BACKWARD}, copy=False)",
            ),
        },
        sharing=(
            "shares-memory",
            "The result shares the data's memory, unless copy=True or another device is given.",
        ),
        effort=0.8,
    ),
    Operation(
        "item",
        interop.item,
        example="tensor([[2.5]]).item()",
        says={
            "values": "item gives the one element as a Python number of the dtype's kind. float, "
            "int, bool and complex convert that number as Python does."
        },
        rejects={
            "several": ("A tensor without exactly one element is refused.", "float(counting(2))"),
            "non-finite": ("int refuses NaN and the infinities.", "int(tensor(nan))"),
        },
        sharing=None,
        effort=0.7,
    ),
    Operation(
        "tolist",
        interop.tolist,
        example="counting(2, 3).tolist()",
        says={"values": "tolist gives Python numbers in lists, nested as deep as the rank."},
        sharing=None,
        effort=0.3,
    ),
    Operation(
        "numpy",
        interop.numpy,
        example="counting(2, 3, place='cpu').numpy()",
        says={
            "values": "The array has the tensor's values.",
            "dtype": "The result is an ndarray of the matching dtype.",
            "strides": _SAME_LAYOUT,
            "requires-grad": "The tensor's place in autograd's graph stays as it is.",
        },
        rejects={
            "grad": (
                "Without force=True, a tensor that requires grad is refused.",
                "counting(2, place='cpu', requires_grad=True).numpy()",
            ),
            "unshareable": (
                "Without force=True, a tensor that is off the host, or has the lazy conjugate or "
                "negative bit, is refused.",
                "tensor([1j], conj=True).numpy()",
            ),
            "bfloat16": (
                "bfloat16 and the float8 dtypes, which NumPy lacks, are refused.",
                "counting(2, dtype=torch.bfloat16).numpy(force=True)",
            ),
        },
        sharing=(
            "shares-memory",
            "The array shares the tensor's memory, unless force=True has to move or resolve it.",
        ),
        effort=0.7,
    ),
    Operation(
        "from_numpy",
        interop.from_numpy,
        example="torch.from_numpy(array([[1.0, 2.0], [3.0, 4.0]]))",
        says={
            "values": "The tensor has the array's values.",
            "dtype": "The result has the matching dtype, and is on the host.",
            "strides": _SAME_LAYOUT,
            "requires-grad": "The result does not require grad.",
        },
        rejects={
            "non-array": ("Anything but an ndarray is refused.", "torch.from_numpy([1.0])"),
            "negative-stride": (
                "An array with a negative stride is refused.",
                "torch.from_numpy(array([1.0, 2.0], strides=(-1,), offset=1))",
            ),
        },
        sharing=("shares-memory", "The tensor shares the array's memory: each sees a write."),
        effort=0.7,
    ),
]
