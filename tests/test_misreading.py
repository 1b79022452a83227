"""A bug of casts or scalars is known under any rule, and hides no other fault there."""

import sys

import pytest

from torchconform.builds.remote import Worker
from torchconform.judge.observation import observe
from torchconform.reference.core.parse import parse
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.trial import ruled
from torchconform.spec.bench import Bench

JOIN = "torch.cat([tensor([2**30 + 2**22 + 1]), tensor([{}], dtype=torch.bfloat16)])"


@pytest.fixture(scope="module")
def bench():
    with Worker(sys.executable) as worker:
        yield Bench(worker, Selection(), built_in())


def test_a_cast_that_rounds_twice_is_known_in_an_operation_that_does_not_list_it(bench):
    case = parse(JOIN.format(1.0))
    failure = ruled(bench, case, observe(bench.worker, case, 60)).failure
    assert failure.divergence.id == "integer-to-bfloat16-rounds-twice"
    assert failure.rule.id not in failure.divergence.rules


def test_one_more_wrong_element_makes_it_a_new_finding(bench):
    seen = observe(bench.worker, parse(JOIN.format(2.0)), 60)
    assert ruled(bench, parse(JOIN.format(1.0)), seen).failure.divergence is None
