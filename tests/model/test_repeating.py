import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("counting(2, 1).tile(2)", [[0, 0], [1, 1]]),
        ("torch.tile(counting(2), (2, 2))", [[0, 1, 0, 1], [0, 1, 0, 1]]),
        ("counting(2, 1).repeat_interleave(2)", [0, 0, 1, 1]),
        ("counting(2, 2).repeat_interleave(tensor([0, 2]), -1)", [[1, 1], [3, 3]]),
        ("torch.repeat_interleave(tensor([1, 0, 2]), output_size=3)", [0, 2, 2]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("torch.tile(counting(0), (-1,))", "negative"),
        ("counting(2).repeat_interleave(tensor([1]), output_size=1)", "output-size"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("counting(2).repeat(2, 2)", [[0, 1, 0, 1], [0, 1, 0, 1]]),
    ],
)
def test_values_of_repeat(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


@pytest.mark.parametrize(
    ("indexing", "grids"),
    [
        (None, [[[0, 0, 0], [1, 1, 1]], [[0, 1, 2], [0, 1, 2]]]),
        ("xy", [[[0, 1], [0, 1], [0, 1]], [[0, 0], [1, 1], [2, 2]]]),
    ],
)
def test_grids(evaluate, indexing, grids):
    made = evaluate(f"torch.meshgrid(counting(2), counting(3), indexing={indexing!r})")
    assert [grid.values.tolist() for grid in made] == grids


def test_a_grid_requires_grad_only_if_its_own_input_does(evaluate):
    made = evaluate("torch.meshgrid(counting(2), counting(3, requires_grad=True))")
    assert [grid.requires_grad for grid in made] == [False, True]
