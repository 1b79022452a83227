import pytest

from torchconform.reference.core.outcomes import Refused, Unspecified


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("counting(2, 3).copy_(tensor([7, 8, 9]))", [[7, 8, 9], [7, 8, 9]]),
        ("counting(1, dtype=torch.float16).copy_(tensor([2.0], neg=True))", [-2]),
        ("tensor([0j], conj=True).copy_(tensor([1 + 2j]))", [1 + 2j]),
        ("tensor([0, 0]).copy_(tensor([2.9, -2.9]))", [2, -2]),
        ("tensor([0]).fill_(10**16 + 1)", [10**16 + 1]),
        ("tensor([0], dtype=torch.uint8).fill_(-1)", [255]),
        ("tensor([False]).fill_(300)", [True]),
        ("counting(2).fill_(tensor(5))", [5, 5]),
        ("counting(2).zero_()", [0, 0]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(1, dtype=torch.float16).fill_(-1e6)", "rejects-overflow"),
        ("tensor([0], dtype=torch.int8).fill_(128)", "rejects-overflow"),
        ("tensor([0]).fill_(nan)", "rejects-overflow"),
        ("counting(2).fill_(1j)", "rejects-overflow"),
        ("counting(2).fill_(counting(1))", "rejects-dimensioned"),
        ("counting(3).copy_(counting(1, 3))", "rejects-mismatch"),
        ("counting(2, strides=(0,)).copy_(counting(2))", "in-place"),
        ("counting(2, requires_grad=True).zero_()", "in-place"),
        ("counting(2).unsqueeze(0).detach_()", "rejects-view"),
        ("counting(2).clone(memory_format=torch.channels_last)", "rejects-format-rank"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)


def test_a_copy_from_an_overlapping_source_is_unspecified(evaluate):
    with pytest.raises(Unspecified):
        evaluate("x = counting(3)\nx[1:].copy_(x[:-1])")


def test_clone_promises_strides_only_where_the_docs_do(evaluate):
    assert evaluate("counting(2, 3, strides=(1, 2)).clone()").strides == (1, 2)
    formatted = evaluate("counting(2, 3, 4, 5).clone(memory_format=torch.channels_last)")
    assert formatted.strides == (60, 1, 15, 3)
    assert not evaluate("counting(2, strides=(2,)).clone()").strides_promised


@pytest.mark.parametrize(("alias", "version"), [("x.detach()", 1), ("x.data", 0)])
def test_detach_shares_the_version_counter_and_data_does_not(evaluate, alias, version):
    seen = evaluate(f"x = counting(2, requires_grad=True)\n{alias}.fill_(7)\nx.detach()")
    assert (seen.values.tolist(), seen.version.count) == ([7, 7], version)


@pytest.mark.parametrize(("dtype", "tracked"), [("float64", True), ("int64", False)])
def test_only_an_inexact_target_joins_the_graph(evaluate, dtype, tracked):
    target = evaluate(f"counting(2, dtype=torch.{dtype}).copy_(counting(2, requires_grad=True))")
    assert target.requires_grad == tracked
