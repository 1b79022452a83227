import pytest

from torchconform.reference.core.outcomes import Refused

REVERSED = "array([1.0, 2.0, 3.0], strides=(-1,), offset=2)"


@pytest.mark.parametrize("data", ["array([1.0])", "tensor([1.0])"])
@pytest.mark.parametrize(
    ("call", "shares"),
    [
        ("as_tensor(x)", True),
        ("as_tensor(x, dtype=torch.float32)", True),
        ("as_tensor(x, dtype=torch.float64)", False),
        ("asarray(x, copy=False)", True),
        ("asarray(x, copy=True)", False),
        ("asarray(x, dtype=torch.int8)", False),
        ("from_dlpack(x)", True),
        ("from_dlpack(x, copy=True)", False),
    ],
)
def test_a_write_shows_where_memory_is_shared(evaluate, data, call, shares):
    seen = evaluate(f"x = {data}\ntorch.{call}.fill_(5)\ntorch.tensor(x)")
    assert seen.values.tolist() == [5 if shares else 1]


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        (f"torch.from_dlpack({REVERSED})", [3, 2, 1], "float32"),
        ("torch.from_dlpack(tensor([1.0], neg=True))", [-1], "float32"),
        ("torch.as_tensor([True, 2])", [1, 2], "int64"),
        ("torch.asarray(np.float64(0.1))", 0.1, "float64"),
        ("torch.asarray(array([-1.5]), dtype=torch.int16)", [-1], "int16"),
    ],
)
def test_values(evaluate, text, values, dtype):
    result = evaluate(text)
    assert (result.values.tolist(), result.dtype.name) == (values, dtype)


def test_asarray_leaves_the_flag_of_its_input_alone(evaluate):
    text = "x = counting(2)\ny = torch.asarray(x, requires_grad=True)\n"
    assert (evaluate(text + "x.requires_grad"), evaluate(text + "y.requires_grad")) == (False, True)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("torch.asarray([1.0], copy=False)", "unshareable"),
        (f"torch.asarray({REVERSED}, copy=False)", "unshareable"),
        (f"torch.as_tensor({REVERSED})", "negative-stride"),
        ("torch.asarray(tensor([1]), requires_grad=True)", "integer-grad"),
    ],
)
def test_refusal(evaluate, text, rule):
    with pytest.raises(Refused, match=f"rejects-{rule}"):
        evaluate(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([[1]]).item()", 1),
        ("float(tensor(3))", 3.0),
        ("int(tensor(-2.5))", -2),
        ("bool(tensor(nan))", True),
        ("counting(2, 2).t().tolist()", [[0.0, 2.0], [1.0, 3.0]]),
        ("x = counting(2); a = x.numpy(); a[0] = 7; x.tolist()", [7.0, 1.0]),
        ("a = array([1, 2]); x = torch.from_numpy(a); a[0] = 7; x.tolist()", [7, 2]),
        ("x = tensor([2.0], neg=True); x.numpy(force=True)[0] = 7; x.tolist()", [-2.0]),
    ],
)
def test_results(evaluate, text, expected):
    assert repr(evaluate(text)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("float(counting(6))", "several"),
        ("counting(2, requires_grad=True).numpy()", "grad"),
        ("torch.from_numpy(array([1, 2], strides=(-1,), offset=1))", "negative-stride"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
