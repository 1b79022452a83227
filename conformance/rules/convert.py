"""Rules for conversions between tensors, Python numbers and ndarrays."""

from torchconform.spec.operation import Operation
from torchconform.strategies import convert

_SAME_LAYOUT = "Where memory is shared, so are the strides and the first element's address."

OPERATIONS = [
    Operation(
        "item",
        convert.item,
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
        convert.tolist,
        example="counting(2, 3).tolist()",
        says={"values": "tolist gives Python numbers in lists, nested as deep as the rank."},
        sharing=None,
        effort=0.3,
    ),
    Operation(
        "numpy",
        convert.numpy,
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
                "bfloat16, which NumPy lacks, is refused.",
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
        convert.from_numpy,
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
    Operation(
        "torch_device",
        convert.torch_device,
        example="torch.device('meta', 1)",
        says={
            "values": "A device is a type and an optional index, given apart or as 'type:index'."
        },
        rejects={
            "malformed": (
                "An unknown type, and an index that is negative, no number or given twice, are "
                "refused.",
                "torch.device('gpu')",
            )
        },
        sharing=None,
        docs="tensor_attributes.html#torch-device",
        effort=0.1,
    ),
]
