"""Rounding, promotion and the comparison of values."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, UNSPECIFIED, ulps
from torchconform.reference.core.fills import PATTERNS, Fill
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.tensor import new


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(2**7, 2**8 - 1), st.integers(-1, 1), st.sampled_from([-1, 1]))
def test_bfloat16_rounds_once_beside_a_tie(mantissa, nudge, sign):
    value = mantissa + 0.5 + nudge * 2.0**-40
    assert dtypes.bfloat16.round(sign * value) == sign * round(Fraction(value))


def test_integers_wrap_and_floats_truncate():
    assert dtypes.uint8.round([300, -1]).tolist() == [44, 255]
    assert dtypes.int8.round([-1.9, 1.9]).tolist() == [-1, 1]
    assert dtypes.float16.round([65519.0, 65520.0]).tolist() == [65504, math.inf]


def operand(text):
    dtype, _, rank = text.partition("/")
    return new(np.zeros([] if rank else [1]), dtypes.BY_NAME[dtype])


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("int64", "float16", "float16"),
        ("float32", "float64/0-dim", "float32"),
        ("int64", "float64/0-dim", "float64"),
        ("float16", "bfloat16", "float32"),
        ("uint8", "int8", "int16"),
        ("float64", "complex64", "complex128"),
        ("float32", "complex128/0-dim", "complex64"),
        ("bool", 2, "int64"),
        ("int8", 2**40, "int8"),
        ("int8", 1.5, "float32"),
        ("float64", 1j, "complex128"),
    ],
)
def test_promotion(left, right, expected):
    right = operand(right) if isinstance(right, str) else right
    assert result_type(operand(left), right).name == expected


ULP = 2.0**-23


@pytest.mark.parametrize(
    ("expected", "slack", "actual", "accepted"),
    [
        (1.0, None, 1 + ULP, False),
        (1.0, ulps(1.0, dtypes.float32, 2), 1 + 2 * ULP, True),
        (1.0, ulps(1.0, dtypes.float32, 2), 1 + 3 * ULP, False),
        (0.0, None, -0.0, False),
        (0.0, EITHER_ZERO, -0.0, True),
        (math.nan, None, -math.nan, True),
        (math.nan, 1.0, 0.0, False),
        (0.0, 1e30, math.nan, False),
        (1e50, 1e43, dtypes.float32.max, False),
        (1e50, 1e43, math.inf, True),
        (1.0, UNSPECIFIED, math.nan, True),
    ],
)
def test_values_are_judged_within_their_slack_alone(expected, slack, actual, accepted):
    tensor = new([2.0, expected], dtypes.float32, slack)
    try:
        check_values("y", tensor, np.array([2.0, actual]))
    except Mismatch as mismatch:
        assert not accepted
        assert mismatch.message.startswith("y[1] is ")
        assert not eval(mismatch.assertion, vars(math) | {"math": math, "y": np.array([2, actual])})
    else:
        assert accepted


@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_pattern_fills_every_dtype_with_values_that_it_holds(pattern):
    for dtype in dtypes.ALL:
        cells = Fill(pattern, seed=3, high=5).cells(40, dtype)
        assert cells.shape == (40,)
        np.testing.assert_array_equal(cells, dtype.round(cells))
