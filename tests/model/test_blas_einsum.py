import pytest

from torchconform.reference.core.outcomes import Refused

M = "tensor([[1, 2], [3, 4]])"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (f"'ij,jk', {M}, {M}", [[7, 10], [15, 22]]),
        (f"'ii', {M}", 5),
        (f"'ii->i', {M}", [1, 4]),
        (f"'aB', {M}", [[1, 3], [2, 4]]),
        (f"'...i -> i', [{M}]", [4, 6]),
        (f"'i...,i', {M}, tensor([10])", [40, 60]),
        (f"{M}, [0, 1], tensor([1, 10]), [1], [..., 0]", [21, 43]),
        (f"'i,ij,j', tensor([1, 1]), {M}, tensor([1, 0])", 4),
        ("'ij,jk->ik', counting(1, 0), counting(0, 2)", [[0, 0]]),
    ],
)
def test_einsum(evaluate, arguments, expected):
    assert evaluate(f"torch.einsum({arguments})").values.tolist() == expected


@pytest.mark.parametrize(
    ("dims", "expected"), [("2", 30), ("1", [[7, 10], [15, 22]]), ("([0, -1], [1, 0])", 29)]
)
def test_tensordot(evaluate, dims, expected):
    assert evaluate(f"torch.tensordot({M}, {M}, {dims})").values.tolist() == expected


@pytest.mark.parametrize(
    ("equation", "rule"),
    [("i", "equation"), ("ij->ii", "equation"), ("i.j", "equation"), ("ii", "mismatch")],
)
def test_refusals(evaluate, equation, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(f"torch.einsum({equation!r}, counting(1, 2))")
