"""A divergence that is marked as ordinary is shown as an everyday program would meet it."""

from dataclasses import replace

from torchconform.checks.explanations import entry
from torchconform.gate.classify import Outcome
from torchconform.gate.modelled.ordinary import is_ordinary
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program
from torchconform.registry import built_in
from torchconform.search.eager import Search

EVERYDAY = "torch.cat([tensor([2**30 + 2**22 + 1, 7654]), counting(9, dtype=torch.bfloat16)])"


def is_everyday(case):
    program = Program()
    try:
        for step in case.steps:
            program.run(step)
    except (Refused, Unspecified):
        return False
    return is_ordinary(case, Outcome("passed"))


def test_its_reproducer_is_a_valid_call_on_plain_inputs():
    ordinary = [known for known in built_in().divergences if known.ordinary]
    assert [known.id for known in ordinary if not is_everyday(parse(known.reproducer))] == []


def test_what_is_no_everyday_call():
    assert is_everyday(parse("counting(2, 3).t().sum()"))
    for text in (
        "counting(0)",
        "tensor([1e30])",
        "counting(2, strides=(2,))",
        "counting(2).view(3)",
    ):
        assert not is_everyday(parse(f"{text}.sum()"))


def with_an_ordinary_cast(alone=True):
    [cast] = [x for x in built_in().divergences if x.id == "integer-to-bfloat16-rounds-twice"]
    edge = replace(cast, id="at-the-edge", rules=["cat.values"], ordinary=False)
    usual = replace(edge, id="every-day", reproducer=EVERYDAY, ordinary=True)
    return replace(built_in(), divergences=[usual] if alone else [edge, usual])


def test_explain_leads_with_it():
    text = entry(with_an_ordinary_cast(alone=False), "cat")
    assert text.index("every-day") < text.index(EVERYDAY) < text.index("at-the-edge")


def test_its_finding_shows_the_reproducer_rather_than_a_smaller_case(conformance_benches):
    [bench] = conformance_benches
    bench = replace(bench, registry=with_an_ordinary_cast())
    small = parse("torch.cat([tensor([2**30 + 2**22 + 1]), counting(1, dtype=torch.bfloat16)])")
    search = Search(bench.registry.operations["cat"], "joining", bench)
    search._try_generated = lambda: search._try(small)
    [finding] = search.run().findings
    assert (finding.divergence, finding.ordinary, finding.cases) == ("every-day", True, 2)
    assert "7654" in finding.call
