"""Known divergences that show only in forward mode."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.activation_pointwise import slopes_for
from torchconform.reference.core.case import Case, Input, leaves
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.transform import target_of
from torchconform.reference.forward_mode import Jvp
from torchconform.spec.divergence import Divergence
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import (
    Symptom,
    asserts,
    differentiates,
    garbage,
    modelled,
    raises,
    wrong_elements,
)

_ISSUES = "https://github.com/pytorch/pytorch/issues"
_REDUCE_IN_DTYPE = ("prod", "norm", "linalg.vector_norm")
_MISSHAPEN = (
    "cannot be multiplied|must match|Expected size|size mismatch|Dimension out of range"
    "|has a different size"
)
_DOUBLE = "dtype=torch.float64"


def _rules(ops: str) -> list[str]:
    return [f"{op}.{Jvp.name}" for op in ops.split()]


def _jvp(call: str, x: str, tangent: str = "", twice: bool = False) -> str:
    """A reproducer: the call on `x` alone."""
    return f"x = {x}\nv = {tangent or x}\nwith Jvp([x], [v]{', [v]' * twice}):\n    {call}"


def _operands(call: SimpleNamespace) -> tuple[Input, ...]:
    return Case.of(call.as_written).inputs


def _has_lazy_bit(call: SimpleNamespace, _: Mismatch) -> bool:
    return isinstance(call.context, Jvp) and any(x.conj or x.neg for x in call.context.primals)


def _promotes(call: SimpleNamespace, _: Mismatch) -> bool:
    model = call.as_written.model
    casts = model.op in ("copy_", "setitem") or (
        model.op in _REDUCE_IN_DTYPE and getattr(call, "dtype", None)
    )
    mixes = model.op in ("batch_norm", "instance_norm", "group_norm", "layer_norm")
    return isinstance(call.context, Jvp) and bool(model.elementwise or casts or mixes)


def _is_promoted_apart(seen: Sighting) -> float:
    """Whether the tangent has an operand's dtype, or the one that Python holds a number in."""
    step, operands = seen.call.as_written, _operands(seen.call)
    dtypes = {x.dtype.name for x in operands if x.dtype.is_inexact}
    if step.model.op.endswith("norm"):  # which is real
        dtypes = {x.dtype.real.name for x in operands}
    has_number = any(
        isinstance(x, float | complex) for x in leaves((step.args, step.kwargs), object)
    )
    if any(not x.ndim or not x.dtype.is_inexact for x in operands) or (
        has_number and len(dtypes) > 1
    ):
        dtypes |= {"float32", "float64", "complex64", "complex128"}
    if getattr(seen.call, "dtype", None) and seen.call.dtype.is_complex and "float64" in dtypes:
        dtypes.add("complex128")
    got = seen.seen.snapshots[seen.mismatch.step].tensors.get(seen.mismatch.tensor)
    return np.inf if got and got.dtype in dtypes else 0.0


def _reads_its_target(call: SimpleNamespace, _: Mismatch) -> bool:
    step = call.as_written
    others = leaves((step.args[1:], step.kwargs), Input)
    return isinstance(call.context, Jvp) and target_of(step) in others


def _from_a_zero_on(call: SimpleNamespace) -> Array:
    zeros = np.atleast_1d(call.input.values == 0)
    return np.logical_or.accumulate(zeros, call.dim).reshape(call.input.shape)


def _has_the_real_part(seen: Sighting) -> Array:
    """In a second tangent, what was lost of the first has spread to both parts."""
    found = seen.mismatch.elements
    assert found is not None
    error, size = np.abs((found.actual - found.expected).real), np.abs(found.expected) + 1
    is_near = error <= size * max(x.dtype.eps for x in _operands(seen.call)) ** 0.25
    return np.where(is_near | bool(seen.call.twice), np.inf, 0.0)


def _far_apart(call: SimpleNamespace) -> Array:
    largest = min(x.dtype.max for x in (call.input, call.other) if x.dtype.is_inexact)
    return np.asarray(np.abs(call.input.values - call.other.values) > np.log(largest) / 2 - 8)


def _passes_at_zero(call: SimpleNamespace) -> Tensor:
    x, slopes = call.input.values, slopes_for(call.input, call.weight)
    return new(np.where(held(x >= 0), x, x * slopes), call.input.dtype)


def _is_singular(call: SimpleNamespace, _: Mismatch) -> bool:
    a = call.A.values
    size = a.shape[-1]
    return bool(a.size and (np.linalg.cond(a) * size * call.A.dtype.eps > 1).any())


def _has_empty_window(call: SimpleNamespace, _: Mismatch) -> bool:
    return bool(np.isneginf(next(leaves(modelled(call), Tensor)).values).any())


DIVERGENCES = [
    Divergence(
        "jvp-view-of-lazy-bit-asserts",
        "A view of a lazily conjugated or negated primal trips an internal assert.",
        rules=_rules("t"),
        when=_has_lazy_bit,
        symptoms=[asserts("has_fw_view")],
        reproducer=_jvp("x.t()", "tensor([[1j, 2j]], conj=True)", "tensor([[1j, 1j]])"),
        anywhere=True,
    ),
    Divergence(
        "jvp-tangent-promoted-apart",
        "A tangent is not cast to its result's dtype. It keeps its operand's, or beside a 0-dim "
        "tensor takes double precision from a Python number.",
        rules=_rules("mul"),
        when=_promotes,
        symptoms=[Symptom(("wrong-dtype",), _is_promoted_apart)],
        reproducer=_jvp("x * 0.5", "tensor(3.0)"),
        anywhere=True,
    ),
    Divergence(
        "jvp-in-place-on-itself",
        "Where the target of an in-place call is its operand too, as in x.mul_(x), the tangent "
        "is computed from the overwritten values.",
        rules=_rules("mul"),
        when=_reads_its_target,
        symptoms=[garbage("result", kind="wrong-grad")],
        reproducer=_jvp("x.mul_(x)", "tensor([3.0])", "tensor([1.0])"),
        anywhere=True,
    ),
    Divergence(
        "cumprod-second-jvp-at-zero",
        "The second tangent of cumprod is wrong from a zero factor on.",
        rules=_rules("cumprod"),
        when=lambda call, _: call.twice,
        symptoms=[garbage("result", where=_from_a_zero_on)],
        reproducer=_jvp("x.cumprod(0)", "tensor([0.0, 2.0])", "ones(2)", twice=True),
        upstream=f"{_ISSUES}/196701",
    ),
    Divergence(
        "normalization-second-jvp",
        "The second tangent of a normalisation takes the mean and the deviation for constants.",
        rules=_rules("layer_norm batch_norm"),
        when=lambda call, _: (
            call.twice and call.input.requires_grad and getattr(call, "training", True)
        ),
        symptoms=[garbage("result")],
        reproducer=_jvp(
            "F.layer_norm(x, (3,))",
            f"tensor([0.5, -1.0, 2.0], {_DOUBLE})",
            f"tensor([1.0, 0.5, -2.0], {_DOUBLE})",
            twice=True,
        ),
        upstream=f"{_ISSUES}/196700",
    ),
    Divergence(
        "lu-second-jvp",
        "The second tangent of det, slogdet and solve takes the matrix's LU factors for constants.",
        rules=_rules("linalg.det linalg.slogdet linalg.solve"),
        when=lambda call, _: call.twice and call.A.requires_grad,
        symptoms=[garbage("result")],
        reproducer=_jvp(
            "torch.linalg.det(x)",
            f"tensor([[2.0, 0.0], [0.0, 1.0]], {_DOUBLE})",
            f"tensor([[1.0, 2.0], [3.0, 1.0]], {_DOUBLE})",
            twice=True,
        ),
        releases="<2.16",
    ),
    Divergence(
        "det-jvp-singular",
        "The tangent of det goes through the inverse, so at a singular matrix it is wrong or "
        "raises.",
        rules=_rules("linalg.det"),
        when=_is_singular,
        symptoms=[garbage("result"), raises("input matrix is singular")],
        reproducer=_jvp("torch.linalg.det(x)", "tensor([[1.0, 2.0], [2.0, 4.0]])", "ones(2, 2)"),
    ),
    Divergence(
        "max-pool-jvp-empty-window",
        "In forward mode, a dilated window that holds only padding gathers from outside the input.",
        rules=_rules("max_pool2d max_pool3d max_pool1d"),
        when=_has_empty_window,
        symptoms=[raises("is out of bounds for dimension")],
        reproducer=_jvp("F.max_pool2d(x, (1, 2), (3, 2), (0, 1), (1, 3))", "ones(1, 1, 1, 2)"),
    ),
    Divergence(
        "grid-sample-jvp-empty-grid",
        "The forward formula of bicubic grid_sample refuses a grid without points.",
        rules=_rules("grid_sample"),
        when=lambda call, _: not (call.grid.numel() and call.input.numel()),
        symptoms=[raises("cannot reshape tensor of 0 elements")],
        reproducer=_jvp(
            "F.grid_sample(ones(1, 2, 3, 4), x, 'bicubic', 'zeros', True)", "ones(1, 0, 7, 2)"
        ),
        releases=">=2.14",
    ),
    Divergence(
        "lstsq-jvp-vectors",
        "The forward formula of lstsq takes a vector on the right, or a batch of them, for a "
        "matrix.",
        rules=_rules("linalg.lstsq"),
        when=lambda call, _: call.B.ndim < call.A.ndim,
        symptoms=[raises(_MISSHAPEN)],
        reproducer=_jvp(
            "lstsq_solution(tensor([[[1.0], [2.0]], [[2.0], [1.0]], [[1.0], [1.0]]]), x)",
            "ones(3, 2)",
        ),
        upstream=f"{_ISSUES}/93982",
        releases="<2.7",
    ),
    Divergence(
        "second-jvp-writes-to-zeros",
        "A forward formula that works in place on a missing tangent raises when it is nested.",
        rules=_rules("binary_cross_entropy_with_logits"),
        when=lambda call, _: isinstance(call.context, Jvp) and call.twice,
        symptoms=[raises("ZeroTensors are immutable")],
        reproducer=_jvp(
            "F.binary_cross_entropy_with_logits(tensor(1.0), x)", "tensor(0.5)", twice=True
        ),
        anywhere=True,
    ),
    Divergence(
        "group-norm-jvp-views-input",
        "The forward formula of group_norm views its input as if it were contiguous.",
        rules=_rules("group_norm"),
        when=lambda call, _: not call.input.is_contiguous(),
        symptoms=[raises("view size is not compatible")],
        reproducer=_jvp(
            "F.group_norm(counting(3, 2, 1, 2, strides=(4, 1, 4, 2)), 2, ones(2), x)", "ones(2)"
        ),
        releases="<2.16",
    ),
    Divergence(
        "logaddexp-second-jvp-nan",
        "The second tangent of logaddexp is not finite where exp of the difference overflows.",
        rules=_rules("logaddexp"),
        when=lambda call, _: call.twice,
        symptoms=[wrong_elements(gives=x, where=_far_apart) for x in (np.nan, np.inf, -np.inf)],
        reproducer=_jvp("torch.logaddexp(x, tensor([200.0]))", "ones(1)", twice=True),
    ),
    Divergence(
        "scatter-reduce-prod-no-tangent",
        "scatter_reduce has no forward formula for 'prod' and does not say so: the tangent is "
        "zero, or in place an undefined tensor is refused.",
        rules=_rules("scatter_reduce"),
        when=lambda call, _: call.reduce == "prod",
        symptoms=[wrong_elements("result", gives=0), raises("Expected a proper Tensor")],
        reproducer=_jvp("x.scatter_reduce(0, tensor([0]), tensor([3.0]), 'prod')", "ones(1)"),
    ),
    Divergence(
        "pow-jvp-real-operand",
        "Where a power is complex, the tangent that comes from a real operand loses its "
        "imaginary part.",
        rules=_rules("pow"),
        when=lambda call, _: (
            np.iscomplexobj(call.expected)
            and not all(x.dtype.is_complex for x in call.context.primals)
        ),
        symptoms=[Symptom(("wrong-grad",), _has_the_real_part)],
        reproducer=_jvp("tensor([1 + 2j]).pow(x)", "tensor([2.0])"),
    ),
    Divergence(
        "norm-second-jvp-nan",
        "The second tangent of a norm of an order between 2 and 3 is NaN if an element is zero.",
        rules=_rules("norm linalg.vector_norm normalize"),
        when=lambda call, _: call.twice and not call.input.values.all(),
        symptoms=[wrong_elements("result", gives=np.nan)],
        reproducer=_jvp("x.norm(2.5)", f"counting(2, {_DOUBLE})", f"ones(2, {_DOUBLE})", True),
    ),
    Divergence(
        "prelu-jvp-at-zero",
        "At 0 the tangent of prelu has the slope 1, which is neither that of least norm nor the "
        "one of its gradient.",
        rules=_rules("prelu"),
        when=lambda call, _: not call.input.values.all(),
        symptoms=[differentiates(_passes_at_zero)],
        reproducer=_jvp("F.prelu(x, tensor([0.25]))", "zeros(1)", "ones(1)"),
    ),
    Divergence(
        "tensor-split-jvp-tensor-indices",
        "In forward mode tensor_split cannot read indices that are given as a tensor.",
        rules=_rules("tensor_split"),
        when=lambda call, _: len(_operands(call)) > 1,
        symptoms=[raises("Cannot access data pointer")],
        reproducer=_jvp("x.tensor_split(tensor([1]))", "ones(3)"),
    ),
]
