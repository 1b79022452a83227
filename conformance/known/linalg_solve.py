"""Known divergences in square systems of linear equations."""

from copy import deepcopy
from math import prod
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.conditioning import adjoint
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.linalg_solve import holds_vectors
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    CRASH,
    HANG,
    computes,
    differentiates,
    garbage,
    modelled,
    raises,
    wrong_elements,
    wrong_state,
)

_FACTORISING = ("linalg.solve", "linalg.inv", "linalg.det", "linalg.slogdet")


def _storage_with_conjugates(call: SimpleNamespace) -> Tensor:
    out, result = deepcopy(call.out), modelled(call)
    out.write(result.values.conj(), result.slack)
    return out.as_strided((len(out.cells),), (1,), 0)


def _correction_by_transpose(call: SimpleNamespace) -> Tensor:
    """A change of the solution solves the system for the change of the residual."""
    a, x, dtype = call.A.values, held(modelled(call).values), call.A.dtype
    if holds_vectors(call.A, call.B):
        product = (a @ x[..., None])[..., 0]
    else:
        product = a @ x if call.left else x @ a
    transpose, residual = held(a).swapaxes(-1, -2), call.B.values - product
    return modelled(call, A=new(transpose, dtype), B=new(residual + held(product), dtype))


def _with_both_triangles(call: SimpleNamespace) -> Tensor:
    factor = adjoint(call.input2.values) if call.upper else call.input2.values
    return new(np.linalg.solve(factor @ adjoint(factor), call.input.values), call.input.dtype)


DIVERGENCES = [
    Divergence(
        "batched-lu-breaks-with-threads",
        "Once set_num_threads has been called, the LU factorisation of several matrices of order "
        "150 or more gives wrong values, raises or hangs, and with it solve, inv and det.",
        rules=[
            f"{op}.{aspect}"
            for op in _FACTORISING
            for aspect in ("accepts-valid", "values", "out", "rejects-singular")
            if "det" not in op or "singular" not in aspect
        ],
        when=lambda call, _: (
            call.A.ndim > 2 and call.A.shape[-1] >= 150 and prod(call.A.shape[:-2]) > 1
        ),
        symptoms=[raises("Pivots given to lu_solve|is singular"), garbage(), HANG, CRASH],
        reproducer="""
            A = torch.eye(160, device=device).repeat(2, 1, 1)
            torch.linalg.solve(A, torch.ones(2, 160, device=device))
        """,
        ordinary=True,
        devices=["cpu"],
        corrupts=True,
        erratic=True,
        upstream="https://github.com/pytorch/pytorch/issues/142815",
    ),
    Divergence(
        "solve-right-conjugates-out",
        "With left=False, a complex solve writes the conjugate solution to out= and sets its lazy "
        "conjugate bit, so any other view of that memory shows wrong values.",
        rules=["linalg.solve.out"],
        when=lambda call, _: not call.left and call.out and call.out.dtype.is_complex,
        symptoms=[wrong_elements("out", gives=_storage_with_conjugates, kind="stray-write")],
        reproducer="torch.linalg.solve(tensor([[1j]]), tensor([[2 + 0j]]), left=False, "
        "out=tensor([[0j]]))",
    ),
    Divergence(
        "solve-negated-grad-transposed",
        "For a lazily negated matrix with gaps, as z.conj().imag is, the backward pass of solve "
        "uses its transpose.",
        rules=["linalg.solve.gradient"],
        when=lambda call, _: call.A.neg and not call.A.is_contiguous(),
        symptoms=[differentiates(_correction_by_transpose)],
        reproducer="""
            A = counting(2, 2, strides=(4, 2), neg=True)
            torch.linalg.solve(A, ones(2, requires_grad=True)).backward(ones(2))
        """,
        releases="<2.11",
    ),
    Divergence(
        "solve-triangular-into-negated",
        "With out=B, solve_triangular solves for -A if B is lazily negated.",
        rules=["linalg.solve_triangular.values"],
        when=lambda call, _: call.spelling.endswith("_") and call.B.neg,
        symptoms=[computes(lambda call: modelled(call, A=new(-call.A.values, call.A.dtype)))],
        reproducer="solve_triangular_(ones(2, 2, neg=True), tensor([[2.0, 0.0], [1.0, 1.0]]), "
        "upper=False)",
        upstream="https://github.com/pytorch/pytorch/issues/178379",
    ),
    Divergence(
        "cholesky-solve-grad-in-unread-triangle",
        "cholesky_solve gives a gradient to the triangle of the factor that it does not read.",
        rules=["cholesky_solve.gradient"],
        symptoms=[differentiates(_with_both_triangles)],
        reproducer="""
            L = tensor([[2.0, 0.0], [1.0, 3.0]], requires_grad=True)
            torch.cholesky_solve(ones(2, 1), L).backward(ones(2, 1))
        """,
        ordinary=True,
        releases="<2.16",
    ),
    Divergence(
        "meta-solve-restrides-out",
        "On meta, solve changes the strides of an out= that has the right shape.",
        rules=["linalg.solve.values", "linalg.solve.out"],
        when=lambda call, _: call.out is not None,
        symptoms=[wrong_state("wrong-strides", r"stride\(\d\) is", "result", "out")],
        reproducer="torch.linalg.solve(tensor([[2.0, 0.0], [1.0, 3.0]]), ones(2, 2), "
        "out=zeros(2, 2))",
        devices=["meta"],
    ),
]
