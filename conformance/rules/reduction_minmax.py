"""Rules for minima, maxima and medians."""

from torchconform.reference.core import dtypes
from torchconform.rules.reduction import REDUCED, dim_refusals
from torchconform.spec.operation import Operation
from torchconform.strategies import reduction_minmax

_NO_ELEMENTS = "A search among no elements is refused."
_REDUCED = "The searched dim, by default every dim, is dropped; with keepdim it gets size 1."
WITH_INDICES = "The values have the input's dtype, and the indices int64."


def _extreme(name: str, superlative: str) -> Operation:
    return Operation(
        name,
        reduction_minmax.extreme,
        example=f"torch.{name}(tensor([[1.0, 5.0, 2.0], [4.0, 3.0, 6.0]]), 1)",
        says={
            "values": f"The result is the {superlative} element, or NaN if there is one; along a "
            f"dim, with the index where it first occurs. Of two tensors, it is their {name}imum.",
            "shape": f"{_REDUCED} Two tensors broadcast.",
            "dtype": f"{WITH_INDICES} Two tensors promote.",
        },
        rejects={
            "bad-dim": f"torch.{name}(counting(2), 1)",
            "empty": (_NO_ELEMENTS, f"torch.{name}(counting(0))"),
            "mismatch": f"torch.{name}(counting(2), counting(3))",
            "devices": f"torch.{name}(counting(2), counting(2, place='cpu'))",
            "complex": (
                "Two tensors that promote to a complex dtype are refused.",
                f"torch.{name}(tensor([1j]), tensor([2j]))",
            ),
        },
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    )


def _extreme_value(name: str, superlative: str) -> Operation:
    return Operation(
        name,
        reduction_minmax.extreme_value,
        example=f"torch.{name}(tensor([[1.0, 5.0, 5.0], [4.0, 3.0, 3.0]]), 1)",
        says={
            "values": f"The result is the {superlative} element, or NaN if there is one.",
            "shape": REDUCED,
            "gradient": f"The elements that tie for {superlative} share the gradient evenly.",
        },
        rejects={**dim_refusals(name), "empty": (_NO_ELEMENTS, f"torch.{name}(counting(0))")},
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    )


def _position(name: str, superlative: str) -> Operation:
    return Operation(
        name,
        reduction_minmax.position,
        example=f"torch.{name}(tensor([[1.0, 5.0, 5.0], [4.0, 3.0, 3.0]]), 1)",
        says={
            "values": "The result is the index of the first NaN, or else of the first "
            f"{superlative} element. Without a dim, it counts in row-major order.",
            "shape": _REDUCED,
            "dtype": "The result is int64.",
        },
        rejects={
            "bad-dim": f"torch.{name}(counting(2), 1)",
            "empty": (_NO_ELEMENTS, f"torch.{name}(counting(0))"),
        },
        dtypes=dtypes.REAL,
        out=True,
    )


OPERATIONS = [
    _extreme("max", "largest"),
    _extreme("min", "least"),
    _extreme_value("amax", "largest"),
    _extreme_value("amin", "least"),
    _position("argmax", "largest"),
    _position("argmin", "least"),
    Operation(
        "median",
        reduction_minmax.median,
        example="torch.median(tensor([[1.0, 5.0, 2.0, 7.0], [4.0, 3.0, 6.0, 0.0]]), 1)",
        says={
            "values": "The result is the middle element, the lower of two, or NaN if there is "
            "one; along a dim, with an index where it occurs.",
            "shape": _REDUCED,
            "dtype": WITH_INDICES,
        },
        rejects={
            "bad-dim": "torch.median(counting(2), 1)",
            "empty": ("A dim of size 0 is refused.", "torch.median(counting(0), 0)"),
        },
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    ),
]
