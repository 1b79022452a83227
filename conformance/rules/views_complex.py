"""Rules for views of complex numbers."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import VIEWS, Operation, Sharing
from torchconform.strategies import views_complex

_NUMBERS = "tensor([1 + 2j, 3 - 4j])"
_REAL = "A tensor that is not complex is refused."
_PART_DTYPE = "The result has the dtype of one part, and the input's device."
_PART_STRIDES = "The strides and the offset are doubled, since they count parts."
_VIEW_OR_SELF: Sharing = (
    "returns-view-or-self",
    "The result is a view of a complex tensor. Any other tensor is returned itself.",
)

OPERATIONS = [
    Operation(
        "view_as_real",
        views_complex.view_as_real,
        example=f"torch.view_as_real({_NUMBERS})",
        says={
            "values": "The last dim holds each element's real part, then its imaginary part.",
            "dtype": _PART_DTYPE,
            "shape": "A last dim of size 2 is added.",
            "strides": f"{_PART_STRIDES} The last stride is 1.",
        },
        rejects={
            "real": (_REAL, "torch.view_as_real(counting(2))"),
            "conjugated": (
                "A lazily conjugated tensor, whose memory does not hold its parts, is refused.",
                "torch.view_as_real(tensor([1j], conj=True))",
            ),
        },
        sharing=VIEWS,
        dtypes=dtypes.COMPLEX,
        gradient=True,
        effort=0.4,
    ),
    Operation(
        "view_as_complex",
        views_complex.view_as_complex,
        example="torch.view_as_complex(counting(3, 2))",
        says={
            "values": "Each pair on the last dim is a real part and an imaginary part.",
            "dtype": "float32 gives complex64 and float64 complex128, on the input's device.",
            "shape": "The last dim goes.",
            "strides": "The other strides and the offset are halved, since they count pairs.",
        },
        rejects={
            "dtype": (
                "A tensor that is not of a real floating dtype is refused.",
                "torch.view_as_complex(tensor([1, 2]))",
            ),
            "non-pairs": (
                "A tensor without a last dim of size 2 is refused.",
                "torch.view_as_complex(counting(2, 3))",
            ),
            "misaligned": (
                "A last stride other than 1, an odd stride elsewhere or an odd offset is refused.",
                "torch.view_as_complex(counting(2, 2, strides=(3, 1)))",
            ),
        },
        sharing=VIEWS,
        dtypes=(dtypes.float32, dtypes.float64),
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "conj",
        views_complex.any_tensor,
        example=f"torch.conj({_NUMBERS})",
        says={
            "values": "Each imaginary part changes sign, whatever lazy bits the input has.",
            "strides": "The strides and the offset stay.",
        },
        sharing=_VIEW_OR_SELF,
        gradient=True,
        effort=0.4,
    ),
    Operation(
        "real",
        views_complex.any_tensor,
        example=f"torch.real({_NUMBERS})",
        says={
            "values": "The result has the real parts, whatever lazy bits the input has.",
            "dtype": _PART_DTYPE,
            "strides": _PART_STRIDES,
        },
        sharing=_VIEW_OR_SELF,
        gradient=True,
        effort=0.4,
    ),
    Operation(
        "imag",
        views_complex.imag,
        example=f"torch.imag({_NUMBERS})",
        says={
            "values": "The result has the imaginary parts, whatever lazy bits the input has.",
            "dtype": _PART_DTYPE,
            "strides": f"{_PART_STRIDES} The offset then moves on by 1.",
        },
        rejects={"real": (_REAL, "counting(2).imag")},
        sharing=VIEWS,
        dtypes=dtypes.COMPLEX,
        gradient=True,
        effort=0.4,
    ),
]
