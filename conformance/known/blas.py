"""Known divergences in products of vectors and matrices."""

import inspect
from math import prod
from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Elements, Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves
from torchconform.reference.core.outcomes import Terms, under
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence


def _modelled(call: SimpleNamespace, terms: Terms, **replaced: Tensor) -> Tensor:
    model = call.as_written.model.function
    arguments = {name: getattr(call, name) for name in inspect.signature(model).parameters}
    with under(terms), np.errstate(all="ignore"):
        result: Tensor = model(**arguments | replaced)
    return result


def _still_wrong(found: Elements, expected: Tensor) -> bool:
    """Whether one of the wrong elements is wrong by this other expectation too."""
    try:
        check_values(found.name, expected, found.actual)
    except Mismatch as mismatch:
        return mismatch.elements is None or bool((mismatch.elements.wrong & found.wrong).any())
    return False


def _terms(call: SimpleNamespace) -> int:
    """How many products make one element of the result."""
    if hasattr(call, "groups"):
        return int(prod(call.weight.shape[1:]))
    left = next(getattr(call, name) for name in ("mat1", "mat", "input") if hasattr(call, name))
    return int(left.shape[-1])


def _accumulates_in_half(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """Whether the result keeps to the looser bound of sums in half precision."""
    if call.input.dtype not in (dtypes.float16, dtypes.bfloat16) or mismatch.elements is None:
        return False
    return not _still_wrong(mismatch.elements, _modelled(call, Terms(sums_in_half=True)))


def _loses_last_infinity(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    found = mismatch.elements
    if call.input.dtype is not dtypes.bfloat16 or found is None:
        return False
    return bool(
        _terms(call) % 2
        and any(np.isinf(tensor.values).any() for tensor in leaves(vars(call), Tensor))
        and (np.isinf(found.expected) & np.isnan(found.actual))[found.wrong].all()
    )


def _flushes_subnormals(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """Whether the result is right for factors, partial sums and a result that are flushed."""
    dtype = call.input.dtype
    if dtype is not dtypes.bfloat16 or mismatch.elements is None:
        return False
    unflushed = ("out", "bias", "input") if hasattr(call, "beta") else ("out", "bias")
    factors = {
        name: new(np.where(np.abs(factor.values) < dtype.tiny, 0.0, factor.values), dtype)
        for name, factor in vars(call).items()
        if isinstance(factor, Tensor) and name not in unflushed
    }
    result = _modelled(call, Terms(), **factors)
    lost = (_terms(call) * abs(getattr(call, "alpha", 1)) + 1) * dtype.tiny
    slack = lost if result.slack is None else result.slack + lost
    return not _still_wrong(mismatch.elements, new(result.values, dtype, slack))


DIVERGENCES = [
    Divergence(
        "bfloat16-products-flush-subnormals",
        "Larger bfloat16 products take subnormal factors and sums for zero, although "
        "set_flush_denormal is off.",
        rules=[
            "bmm.values",
            "dot.values",
            "mm.values",
            "mv.values",
            "matmul.values",
            "addmv.values",
            "addmm.values",
            "linear.values",
            "conv2d.values",
        ],
        kinds=["wrong-value"],
        when=_flushes_subnormals,
        reproducer="""
            x = tensor([1e-39], shape=(2, 32, 32), strides=(0, 0, 0), dtype=torch.bfloat16)
            x.contiguous().bmm(torch.ones(2, 32, 32, dtype=torch.bfloat16, device=device))
        """,
        devices=["cpu"],
        cpus="AVX-512 BF16",
    ),
    Divergence(
        "bfloat16-odd-product-loses-infinity",
        "A bfloat16 product of an odd number of terms gives NaN where the last term is infinite.",
        rules=[
            "mm.values",
            "mv.values",
            "bmm.values",
            "matmul.values",
            "addmv.values",
            "addmm.values",
            "linear.values",
            "conv2d.values",
        ],
        kinds=["wrong-value"],
        when=_loses_last_infinity,
        reproducer="""
            x = torch.ones(18, 17, dtype=torch.bfloat16, device=device)
            x[0, 16] = inf
            x.mm(torch.ones(17, 18, dtype=torch.bfloat16, device=device))
        """,
        devices=["cpu"],
        cpus="AVX-512",
    ),
    Divergence(
        "addmv-zero-alpha-ignores-beta",
        "With an alpha of 0 and a large bfloat16 matrix, addmv leaves its input unscaled.",
        rules=["addmv.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            call.mat.dtype is dtypes.bfloat16 and call.alpha == 0 and call.mat.numel() > 4096
        ),
        reproducer="""
            mat = counting(65, 65, dtype=torch.bfloat16)
            torch.addmv(mat[0], mat, mat[0], beta=0.5, alpha=0)
        """,
        devices=["cpu"],
        cpus="AVX-512",
    ),
    Divergence(
        "addmv-empty-broadcast-shape",
        "addmv with an empty matrix gives the input's shape instead of broadcasting it.",
        rules=["addmv.shape", "addmv.out", "addmv.in-place", "addmv.gradient"],
        kinds=["wrong-shape", "accepts-invalid", "refuses-valid"],
        when=lambda call, _: not call.mat.numel() and call.input.shape != call.mat.shape[:1],
        reproducer="torch.addmv(counting(1), counting(0, 3), counting(3))",
    ),
    Divergence(
        "addmv-accumulates-in-half",
        "addmv rounds the partial sums of a half-precision product to half precision.",
        rules=["addmv.values"],
        kinds=["wrong-value"],
        when=_accumulates_in_half,
        reproducer="""
            mat = counting(17, 20, strides=(1, 17), dtype=torch.float16)
            torch.addmv(mat[:, 0], mat, counting(20, dtype=torch.float16), beta=0.5, alpha=0.5)
        """,
        devices=["cpu"],
    ),
    Divergence(
        "products-accumulate-in-half",
        "Products round their terms and partial sums to half precision.",
        rules=[
            "dot.values",
            "mv.values",
            "mm.values",
            "bmm.values",
            "matmul.values",
            "addmm.values",
            "linear.values",
        ],
        kinds=["wrong-value"],
        when=_accumulates_in_half,
        reproducer="""
            x = tensor([3.25, 2.625], dtype=torch.bfloat16)
            x.dot(tensor([1.875, 3.75], dtype=torch.bfloat16))
        """,
        releases="<2.9",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/pull/152676",
    ),
    Divergence(
        "bmm-ignores-conjugate-out",
        "A batched product ignores the lazy conjugate bit of out=.",
        rules=["bmm.values", "matmul.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: (
            call.out is not None
            and call.out.conj
            and max(tensor.ndim for tensor in leaves(vars(call), Tensor)) > 2
            and mismatch.elements is not None
        ),
        reproducer="""
            x = counting(2, 17, 17, dtype=torch.complex64)
            y = tensor([1j], shape=(2, 17, 17), strides=(0, 0, 0))
            torch.bmm(x, y, out=counting(2, 17, 17, dtype=torch.complex64, conj=True))
        """,
        devices=["cpu"],
    ),
    Divergence(
        "matmul-vector-restrides-out",
        "matmul of a vector with a matrix resizes out=, which makes it contiguous.",
        rules=["matmul.values", "matmul.out"],
        kinds=["wrong-strides"],
        when=lambda call, _: (
            (call.input.ndim, call.other.ndim) == (1, 2)
            and call.out is not None
            and not call.out.is_contiguous()
        ),
        reproducer="torch.matmul(counting(2), counting(2, 2), out=counting(2, strides=(2,)))",
    ),
    Divergence(
        "matmul-folded-strided-out",
        "matmul of a batch with a single vector or matrix cannot write to an out= with gaps.",
        rules=["matmul.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: (
            min(call.input.ndim, call.other.ndim) < 3 <= max(call.input.ndim, call.other.ndim)
            and call.out is not None
            and not call.out.is_contiguous()
        ),
        reproducer="""
            out = counting(2, 2, 2, strides=(9, 3, 1))
            torch.matmul(counting(1), counting(2, 2, 1, 2), out=out)
        """,
    ),
    Divergence(
        "addmv-ignores-input-dtype",
        "addmv does not check that its input has the dtype of the matrix and the vector.",
        rules=["addmv.rejects-mixed-dtypes"],
        kinds=["accepts-invalid", "internal-assert"],
        when=lambda call, _: call.input.dtype is not call.mat.dtype is call.vec.dtype,
        reproducer="torch.addmv(counting(2, dtype=torch.float64), counting(2, 2), counting(2))",
        releases="<2.13",
        upstream="https://github.com/pytorch/pytorch/issues/95434",
    ),
]
