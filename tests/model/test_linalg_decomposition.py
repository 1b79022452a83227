import numpy as np
import pytest

A = "tensor([[4.0, 2.0], [2.0, 10.0]])"


def breach_of(results, values):
    return [result.promise(each) for result, each in zip(results, values)][-1]


def test_cholesky(evaluate):
    assert evaluate(f"torch.linalg.cholesky({A}, upper=True)").values.tolist() == [[2, 1], [0, 3]]


def test_one_triangle_is_read(evaluate):
    values = evaluate("torch.linalg.eigvalsh(tensor([[2.0, 1.0], [nan, 2.0]]), 'U')").values
    assert values == pytest.approx([1, 3])


@pytest.mark.parametrize("name", ["qr", "eigh", "svd"])
def test_any_signs_keep_the_promise_and_a_small_error_breaks_it(evaluate, name):
    results = evaluate(f"torch.linalg.{name}({A})")
    flipped = [x.values if x.ndim == 1 else -x.values for x in results]
    assert breach_of(results, flipped) is None
    for k in range(len(results)):
        assert breach_of(results, [x * (1 + 1e-4 * (j == k)) for j, x in enumerate(flipped)])


def test_a_product_that_is_right_needs_an_orthogonal_factor_too(evaluate):
    q, r = results = evaluate(f"torch.linalg.qr({A})")
    assert "Q.mH @ Q" in breach_of(results, [2 * q.values, r.values / 2]).message


def test_the_assertion_of_a_breach_is_false_of_the_fault_alone(evaluate):
    torch = pytest.importorskip("torch")
    q, r = results = evaluate(f"torch.linalg.qr({A})")
    assertion = breach_of(results, [-q.values, r.values]).assertion.replace("{all}", "y")
    for sign in (1, -1):
        given = torch.tensor(sign * q.values), torch.tensor(r.values)
        assert eval(assertion, {"y": given}) == (sign == 1)


def test_vectors_of_equal_values_are_open(evaluate):
    _, vectors = evaluate("unique_eigh(tensor([[1.0, 0, 0], [0, 1, 0], [0, 0, 2]]))")
    assert np.isinf(vectors.slack[0]).tolist() == [True, True, False]
