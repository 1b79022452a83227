"""Each argument gets the features that real bugs need, and is counted apart from the others."""

from collections import Counter

import pytest

from torchconform.reference.core.parse import parse
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.cases import cases_for
from torchconform.strategies.core.reach import argument_features, holes, reach

BATCHES = "batch:expanded batch:broadcast batch:missing"
#: For each operation, some arguments and the features that each of them must get.
WANTED = {
    "matmul": [("input other", BATCHES)],
    "scaled_dot_product_attention": [("query key value", "batch:expanded batch:broadcast")],
    "mul": [("other", "number:beyond-2**53"), ("input other", "value:beyond-2**53")],
    "masked_fill": [("value", "number:beyond-2**53")],
    "cumsum": [("out", "dtype:other")],
    "mse_loss": [("input target", "dtype:other-in-backward")],
    "layer_norm": [("weight bias", "value:not-finite value:wide")],
    "sort": [("input", "value:negative-nan-in-long")],
}


@pytest.mark.parametrize("op", WANTED)
def test_a_standard_run_reaches_each_argument(op):
    wanted = {
        (argument, feature)
        for arguments, features in WANTED[op]
        for argument in arguments.split()
        for feature in features.split()
    }

    def may_count(case):  # the model is the slow part
        steps = [step for step in case.steps if step.model.op == op]
        return any(wanted.intersection(argument_features(case, step)) for step in steps)

    cases = (each.case for each in cases_for(built_in().operations[op], Selection(seed=0)))
    valid, _ = reach(op, filter(may_count, cases))
    assert {each: valid[each] for each in wanted if valid[each] < 2} == {}


def test_a_feature_counts_for_its_own_argument_and_only_in_a_valid_call():
    texts = [f"counting(2, 2, 3, strides=(0, 3, 1)) @ counting(1, {inner}, 2)" for inner in (3, 4)]
    valid, refused = reach("matmul", map(parse, texts))
    for counts in (valid, refused):
        assert [counts[name, "batch:expanded"] for name in ("input", "other")] == [1, 0]
        assert [counts[name, "batch:broadcast"] for name in ("input", "other")] == [0, 1]


def test_a_hole_is_what_an_argument_could_have_and_is_not_refused_for():
    valid = Counter({("a", "dtype:int64"): 9, ("b", "dtype:int64"): 9, ("c", "dtype:int64"): 9})
    valid["a", "value:beyond-2**53"] = 3
    refused = Counter({("b", "value:beyond-2**53"): 1})
    assert dict(holes(valid, refused, least=3)) == {("c", "value:beyond-2**53"): 0}
