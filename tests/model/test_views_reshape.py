from itertools import product
from math import prod

import numpy as np
import pytest

from torchconform.reference.core.dtypes import int64
from torchconform.reference.core.outcomes import Refused
from torchconform.reference.core.tensor import new
from torchconform.reference.views_reshape import view

CUBE = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("text", "shape", "strides"),
    [
        ("counting(12).view(3, -1)", (3, 4), (4, 1)),
        ("counting(2, 6, strides=(1, 2)).view(2, 2, 3)", (2, 2, 3), (1, 6, 2)),
        ("counting(2, 3).t().reshape(-1)", (6,), (1,)),
        ("counting(1, 2, 1, 3).squeeze()", (2, 3), (3, 1)),
        ("counting(1, 2, 1, 3).squeeze((1, 2))", (1, 2, 3), (6, 3, 1)),
        ("counting(2, 3).unsqueeze(-1)", (2, 3, 1), (3, 1, 1)),
        ("counting(3, 1).expand(2, -1, 4)", (2, 3, 4), (0, 1, 0)),
        ("counting(2, 3).T.contiguous()", (3, 2), (2, 1)),
        (
            "counting(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)",
            (2, 3, 4, 5),
            (60, 1, 15, 3),
        ),
    ],
)
def test_layout(evaluate, text, shape, strides):
    result = evaluate(text)
    assert (result.shape, result.strides) == (shape, strides)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("counting(2, 3).t().view(-1)", "strides"),
        ("counting(0).view(0, -1)", "bad-size"),
        ("counting(5).reshape(2, -1)", "mismatch"),
        ("counting(3).expand(3, 5)", "mismatch"),
        ("tensor(1.0).expand(-1, 0)", "bad-size"),
        ("counting(2, offset=1).view(torch.float64)", "misaligned"),
    ],
)
def test_refusal(evaluate, text, rule):
    with pytest.raises(Refused, match=f"rejects-{rule}"):
        evaluate(text)


def test_view_as_dtype_reads_the_same_bytes(evaluate):
    assert evaluate("tensor([1.0]).view(torch.uint8)").values.tolist() == [0, 0, 0x80, 0x3F]


def test_view_refuses_exactly_where_no_strides_reach_the_elements():
    shapes = [shape for shape in product((1, 2, 3, 4, 6, 12), repeat=3) if prod(shape) == 12]
    for old, strides in product(
        [(2, 2, 3), (3, 2, 2), (3, 1, 4)], product((0, 1, 2, 3, 6), repeat=3)
    ):
        tensor = new(np.arange(31), int64).as_strided(old, strides)
        for shape in shapes:
            wanted = tensor.values.reshape(shape)
            if all(len(np.unique(np.diff(wanted, axis=dim))) <= 1 for dim in range(3)):
                assert np.array_equal(view(tensor, shape).values, wanted)
            else:
                with pytest.raises(Refused):
                    view(tensor, shape)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("flatten(1)", CUBE.reshape(2, 12)),
        ("transpose(0, 1).flatten(0, 1)", CUBE.swapaxes(0, 1).reshape(6, 4)),
        ("unflatten(-1, (-1, 2))", CUBE.reshape(2, 3, 2, 2)),
        ("broadcast_to((2, 2, 3, 4))", [CUBE, CUBE]),
    ],
)
def test_values(evaluate, call, expected):
    assert np.array_equal(evaluate(f"counting(2, 3, 4).{call}").values, expected)


def test_flatten_copies_only_where_no_view_will_do(evaluate):
    assert evaluate("counting(2, 3, strides=(6, 2)).flatten()").strides == (2,)
    assert evaluate("counting(2, 3, strides=(1, 2)).flatten()").base is None


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        ("unflatten(0, (3, -1))", "mismatch"),
    ],
)
def test_refusal_of_unflatten(evaluate, call, rule):
    with pytest.raises(Refused, match=f"rejects-{rule}"):
        evaluate(f"counting(4).{call}")
