"""Forward mode and vmap: their model, their cases, and what the judge makes of faults in them."""

import sys

import numpy as np
import pytest
from msgspec.structs import replace as edited

from torchconform.builds.remote import Worker
from torchconform.gate.modelled.recipes import Recipe
from torchconform.judge.observation import observe
from torchconform.judge.state import as_seen
from torchconform.reference.core.outcomes import Unspecified
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program
from torchconform.reference.core.source import step_lines
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.cases import cases_in, generator_of
from torchconform.search.trial import ruled
from torchconform.spec.bench import Bench

DOUBLE = "dtype=torch.float64"


@pytest.fixture(scope="module")
def bench():
    with Worker(sys.executable) as worker:
        yield Bench(worker, Selection(), built_in())


def jvp(call, x, v, times=1):
    inputs = f"x = tensor({x}, {DOUBLE})\nv = tensor({v}, {DOUBLE})"
    return parse(f"{inputs}\nwith Jvp([x]{', [v]' * times}):\n    {call}")


def vmap(call, x, dim=0):
    return parse(f"x = {x}\nwith Vmap([x], [{dim}]):\n    {call}")


def modelled(case):
    return Program().run(case.steps[-1])


def holds(tensor, values):
    return (np.abs(tensor.values - values) <= tensor.slack).all() and tensor.slack.max() < 0.02


def test_a_tangent_is_the_directional_derivative():
    assert holds(modelled(jvp("x.prod(0)", [2.0, 3.0], [1.0, 0.5])), 4)
    assert holds(modelled(jvp("x.mul_(x)", [3.0], [2.0])), 12)


def test_the_second_tangent_of_cumprod_goes_through_a_zero():
    assert holds(modelled(jvp("x.cumprod(0)", [0.0, 2.0], [1.0, 1.0], 2)), [0, 2])


def test_the_second_tangent_of_layer_norm_moves_the_mean_and_the_deviation():
    x, v = np.array([0.3, -1.0, 2.0]), np.array([1.0, 0.5, -2.0])
    a, b = x - x.mean(), v - v.mean()
    variance, slope, bend = (a * a).mean() + 1e-5, (a * b).mean(), (b * b).mean()
    wanted = -(2 * b * slope + a * bend) / variance**1.5 + 3 * a * slope**2 / variance**2.5
    assert holds(modelled(jvp("F.layer_norm(x, (3,))", x.tolist(), v.tolist(), 2)), wanted)


def test_lstsq_has_a_tangent_for_a_batch_of_vectors():
    call = f"lstsq_solution(tensor({[np.eye(3).tolist()] * 2}, {DOUBLE}), x)"
    assert holds(modelled(jvp(call, [[1.0] * 3] * 2, [[1.0] * 3] * 2)), 1)


def test_a_tangent_is_open_only_where_there_is_no_derivative():
    at_an_edge = jvp("x.sqrt()", [0.0, 0.5], [1.0, 1.0])
    at_a_kink = jvp("x.abs()", [0.0, 0.5], [1.0, 1.0], 2)
    for case in (at_an_edge, at_a_kink):
        assert np.isinf(modelled(case).slack).tolist() == [True, False]


def test_vmap_stacks_the_samples_of_any_dim():
    assert modelled(vmap("x.sum(0)", "counting(2, 3)", -1)).values.tolist() == [3, 5, 7]
    with pytest.raises(Unspecified, match="depends on values"):
        modelled(vmap("x.nonzero()", "counting(2, 2)"))


@pytest.mark.parametrize(
    ("case", "rule", "kind"),
    [
        (jvp("x.exp()", [0.5, 1.0], [1.0, 2.0]), "exp.forward-mode", "wrong-grad"),
        (jvp("x.softmax(0)", [0.5, 1.0], [1.0, 4.0], 2), "softmax.forward-mode", "wrong-grad"),
        (vmap("x.cumsum(0)", "counting(2, 3)", 1), "cumsum.vmap", "wrong-value"),
    ],
)
def test_a_small_error_in_one_element_is_found(bench, case, rule, kind):
    seen = observe(bench.worker, case, 60)
    assert ruled(bench, case, seen).ruling.judged == {tuple(rule.split("."))}
    [snapshot] = seen.snapshots
    result = as_seen(snapshot.tensors["y0"], snapshot.changed)
    result.storage.cells[-1] *= 1.01
    spoilt = {"y0": result.storage.cells.astype(result.dtype.numpy).tobytes()}
    seen.snapshots = [edited(snapshot, changed=snapshot.changed | spoilt)]
    failure = ruled(bench, case, seen).failure
    assert (failure.rule.id, failure.mismatch.kind, failure.divergence) == (rule, kind, None)


@pytest.mark.parametrize(
    ("case", "known"),
    [
        (jvp("torch.hypot(x, x)", [0.0, 1.0], [1.0, 1.0]), "hypot-grad-at-origin-nan"),
        (
            vmap("x.bfloat16()", f"tensor([[1], [{2**30 + 2**22 + 1}]])"),
            "integer-to-bfloat16-rounds-twice",
        ),
    ],
)
def test_a_bug_of_the_plain_call_needs_no_second_entry(bench, case, known):
    failure = ruled(bench, case, observe(bench.worker, case, 60)).failure
    assert failure.rule.context
    assert failure.divergence.id == known


@pytest.mark.parametrize("context", ["forward-mode", "vmap"])
def test_their_cases_can_be_stored_and_replayed(context):
    operation, selection = built_in().operations["addcmul"], Selection()
    generator = generator_of(operation, selection, context)
    generated = list(cases_in(context, operation, selection))
    assert len(generated) > 10
    for case, decisions, *_ in generated:
        assert step_lines(Recipe.of(case).case()) == step_lines(case)
        assert step_lines(generator.replay(decisions)[0]) == step_lines(case)


def test_a_missing_formula_is_unsupported(bench):
    case = jvp("torch.cdist(x, x, 3.0)", [[1.0], [2.0]], [[1.0], [3.0]])
    assert ruled(bench, case, observe(bench.worker, case, 60)).ruling.outcome == "unsupported"


@pytest.mark.parametrize("selection", [Selection(mode="inductor"), Selection(device="meta")])
def test_they_are_left_out_where_nothing_could_be_judged(bench, selection):
    rules = built_in().operations["add"].rules.values()
    assert {"forward-mode", "vmap"} <= set(bench.contexts_among(rules))
    assert Bench(bench.worker, selection, built_in()).contexts_among(rules) == []
