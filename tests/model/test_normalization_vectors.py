import pytest


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("F.normalize(tensor([3.0, -4.0]), dim=0)", [0.6, -0.8]),
        ("F.normalize(tensor([3.0, -1.0]), 1, 0)", [0.75, -0.25]),
        ("F.normalize(tensor([3.0, -4.0]), dim=0, eps=10.0)", [0.3, -0.4]),
        ("F.normalize(zeros(2, dtype=torch.float16), dim=0)", [0, 0]),
        ("F.cosine_similarity(tensor([[3.0, 4.0], [0.0, 0.0]]), tensor([0.0, 2.0]))", [0.8, 0]),
        ("F.cosine_similarity(tensor([[3.0, 4.0]]), tensor([0.0, 2.0]), eps=4.0)", [0.4]),
        ("F.cosine_similarity(tensor([[3.0, 4.0]]), tensor([[2.0]]))", [0.7 * 2**0.5]),
    ],
)
def test_values(evaluate, text, expected):
    result = evaluate(text)
    assert result.values.tolist() == pytest.approx(expected)
    assert (result.slack < 1e-5).all()


def test_a_vector_of_zeros_has_the_gradient_of_a_division_by_eps(gradient):
    assert gradient("[0.0]", "F.normalize(x, dim=0).backward(ones(1))") == pytest.approx([1e12])
