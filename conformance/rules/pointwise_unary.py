"""Rules for functions of one operand."""

from torchconform.spec.operation import Operation
from torchconform.strategies import pointwise_unary

_FLOATING = "The result has the input's dtype; float32 for integers and bool."
_CLOSE = "within 2 ulp (of float32, for half precision), or 4 ulp in norm if complex."
_INPUT = "tensor([[0.25, 1.0, 2.0], [3.0, 4.0, 0.5]])"

OPERATIONS = [
    Operation(
        "square",
        pointwise_unary.any_tensor,
        example=f"torch.square({_INPUT})",
        says={
            "values": "Each element is multiplied by itself, as by mul.",
            "dtype": "The result has the input's dtype; int64 for bool.",
        },
        out=True,
        gradient=True,
    ),
    Operation(
        "abs",
        pointwise_unary.any_tensor,
        example="torch.abs(tensor([-1.5, 0.0, 2.0]))",
        says={
            "values": "Each element loses its sign; the lowest integer wraps to itself. A complex "
            "element gives its modulus, within 2 ulp.",
            "dtype": "The result has the input's dtype, or that of a complex input's parts.",
            "gradient": "The gradient is the sign of the input, and 0 at 0.",
        },
        rejects={"bool": ("A bool tensor is refused.", "torch.abs(tensor([True]))")},
        out=True,
        gradient=True,
        pinned=["tensor([-1.5, 2.0]).abs_()"],
    ),
    Operation(
        "neg",
        pointwise_unary.any_tensor,
        example=f"torch.neg({_INPUT})",
        says={"values": "Each element changes its sign, a real zero too. Integers wrap."},
        rejects={"bool": ("A bool tensor is refused.", "-tensor([True])")},
        out=True,
        gradient=True,
        effort=0.5,
    ),
    Operation(
        "sign",
        pointwise_unary.nonzero_if_smooth,
        example="torch.sign(tensor([-1.5, 0.25, 2.0]))",
        says={"values": "Each element is -1, 0 or 1, as the input's is below, at or above zero."},
        rejects={"complex": ("A complex tensor is refused.", "torch.sign(tensor([1j]))")},
        out=True,
        gradient=True,
        effort=0.5,
    ),
    *(
        Operation(
            name,
            strategy,
            example=f"torch.{name}({_INPUT})",
            says={"values": values, "dtype": _FLOATING},
            out=True,
            gradient=True,
        )
        for name, strategy, values in (
            (
                "sqrt",
                pointwise_unary.sqrt,
                "Each element's square root is correctly rounded (on the CPU, in single and double "
                "precision, rounded up or down), and NaN below zero. A complex root is the "
                "principal one, within 4 ulp in norm.",
            ),
            ("exp", pointwise_unary.exp, f"Each element's exponential is {_CLOSE}"),
            ("sin", pointwise_unary.sin, f"Each element's sine is {_CLOSE}"),
            ("cos", pointwise_unary.cos, f"Each element's cosine is {_CLOSE}"),
            (
                "log",
                pointwise_unary.log,
                f"Each element's natural logarithm is {_CLOSE} It is -inf at zero and NaN below; a "
                "complex one is the principal value.",
            ),
            (
                "tanh",
                pointwise_unary.saturating,
                "Each element's hyperbolic tangent is within 2 ulp (of float32, for half "
                "precision), or 8 ulp in norm if complex.",
            ),
            (
                "sigmoid",
                pointwise_unary.saturating,
                "Each element is 1 / (1 + exp(-input)), within 6 ulp (of float32, for half "
                "precision), or 0 where the denominator overflows. If complex, it is within a "
                "bound that grows near the poles.",
            ),
            (
                "reciprocal",
                pointwise_unary.nonzero_if_smooth,
                "Each element is 1 / input: correctly rounded, or within 6 ulp in norm if complex.",
            ),
        )
    ),
]
