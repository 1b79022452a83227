"""Rules for comparisons."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import comparison
from torchconform.strategies.core.forms import Strategy

UNORDERED = "Complex numbers have no order, and are refused."

_BOOL = "The result is bool."


def _comparison(name: str, relation: str, *, ordered: bool = True) -> Operation:
    rejects: dict[str, str | tuple[str, str]] = {
        "mismatch": f"torch.{name}(counting(2), counting(3))",
        "devices": f"torch.{name}(counting(2), counting(2, place='cpu'))",
    }
    if ordered:
        rejects["complex"] = (
            "Complex numbers have no order, and are refused.",
            f"torch.{name}(tensor([1j]), tensor([2j]))",
        )
    return Operation(
        name,
        comparison.order if ordered else comparison.equality,
        example=f"torch.{name}(tensor([[0, 1.0], [nan, inf]]), tensor([0.0, 2.0]))",
        says={
            "values": f"An element is True where, in the promoted dtype, input {relation} other. "
            f"NaN gives {name == 'ne'}.",
            "shape": "The operands broadcast.",
            "dtype": _BOOL,
        },
        rejects=rejects,
        dtypes=dtypes.REAL if ordered else dtypes.ALL,
        out=True,
    )


def _extreme(name: str, which: str) -> Operation:
    return Operation(
        name,
        comparison.extreme,
        example=f"torch.{name}(counting(2, 3), tensor([1.0, 4.0, 2.0]))",
        says={
            "values": f"An element is the {which} of the operands', or NaN if either is.",
            "shape": "The operands broadcast.",
            "dtype": "The result has the operands' promoted dtype.",
            "gradient": "The gradient goes to the operand that was chosen. A tie halves it.",
        },
        rejects={
            "mismatch": f"torch.{name}(counting(2), counting(3))",
            "devices": f"torch.{name}(counting(2), counting(2, place='cpu'))",
            "complex": (UNORDERED, f"torch.{name}(tensor([1j]), tensor([2j]))"),
        },
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    )


def _test(name: str, strategy: Strategy, condition: str, effort: float) -> Operation:
    return Operation(
        name,
        strategy,
        example=f"torch.{name}(tensor([1.0, nan, inf]))",
        says={"values": f"An element is True where {condition}.", "dtype": _BOOL},
        effort=effort,
    )


OPERATIONS = [
    _comparison("eq", "equals", ordered=False),
    _comparison("ne", "differs from", ordered=False),
    _comparison("gt", "is greater than"),
    _comparison("ge", "is at least"),
    _comparison("lt", "is less than"),
    _comparison("le", "is at most"),
    _test("isnan", comparison.isnan, "the input, or either part of it, is NaN", 0.5),
    _test("isinf", comparison.finiteness, "the input, or either part of it, is infinite", 0.3),
    _test("isfinite", comparison.finiteness, "no part of the input is NaN or infinite", 0.3),
    Operation(
        "equal",
        comparison.equal,
        example="torch.equal(counting(3), tensor([0, 1, 2]))",
        says={"values": "It is True when shapes and elements are equal, which NaN never is."},
        sharing=None,
    ),
    _extreme("maximum", "greater"),
    _extreme("minimum", "lesser"),
]
