"""Cases in forward mode, for any operation that has a gradient."""

from dataclasses import replace

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, step
from torchconform.reference.core.transform import substituted, target_of
from torchconform.reference.forward_mode import Jvp
from torchconform.strategies.core.contexts import ContextGenerator
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.transforms import only_call, untracked

_VALUES = ("positive", "uniform")  # no zeros, which would hide a pole from the differences
#: Their tangents are open: in half precision, or as that of any of several equal elements.
_OPEN = {"bfloat16", "half", "mode"}


def covers(example: Case, gradient: bool) -> bool:
    return gradient and only_call(example) is not None and example.steps[-1].model.op not in _OPEN


class InForwardMode(ContextGenerator):
    """The plain call comes first, so that no tangent is judged where the result is wrong."""

    def prepare(self, draw: Draw) -> None:
        draw.smooth = True
        draw.twice = draw.sometimes(0.5 if self.second_derivatives else 0.2)
        precise = [each for each in self.dtypes if 0 < each.eps <= dtypes.float32.eps]
        # Differences of differences are coarse, and leave no room for rounding besides.
        double = [each for each in precise if each.real is dtypes.float64]
        among = (draw.twice and double) or precise or self.dtypes
        draw.main_dtype([*among, *(each for each in among if not each.is_complex)])

    def call_entered(self, made: Step, draw: Draw) -> Case:
        return self.entered(_tracking_all(made), draw)

    def entered(self, plain: Case, draw: Draw) -> Case:
        """A strategy that makes its own backward pass has said which operands are constants."""
        if (call := only_call(plain)) is None:
            return plain
        tracking = Case.of(call) if draw.smooth else _tracking_all(call)  # an example tracks none
        wanted = [x.requires_grad for x in tracking.inputs]
        call = Case.of(untracked(call)).with_inputs(lambda x: _disjoint(x, draw)).steps[-1]
        primals = [x for x, is_wanted in zip(Case.of(call).inputs, wanted) if is_wanted]
        if not primals:
            return plain
        if len(primals) > 1 and draw.sometimes(0.5):  # a missing tangent takes other paths
            primals = [x for x in primals if draw.sometimes(0.5)] or primals[-1:]
        tangents = [_tangent(x, draw) for x in primals]
        again = [_tangent(x, draw) for x in primals if draw.twice]
        target = target_of(call)
        first = substituted(call, {target: step("Tensor.clone", target)} if target else {})
        return Case.of(first, replace(call, context=Jvp(primals, tangents, again)))


def _tracking_all(call: Step) -> Case:
    return Case.of(call).with_inputs(lambda x: replace(x, requires_grad=x.dtype.is_inexact))


def _disjoint(x: Input, draw: Draw) -> Input:
    """Elements that share a cell cannot have tangents of their own."""
    if not (x.dtype.is_inexact and x.tensor().overlaps_itself()):
        return x
    return replace(draw.with_values(x.values, x.dtype), conj=False, neg=False, place=x.place)


def _tangent(primal: Input, draw: Draw) -> Input:
    return replace(draw.tensor(primal.shape, primal.dtype, values=_VALUES), place=primal.place)
