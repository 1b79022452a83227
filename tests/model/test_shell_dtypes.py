"""The shell dtypes: exact 64-bit values, and how casts to float8 round and overflow."""

from math import inf, nan

import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import Unspecified


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("tensor([1, 2**64 - 1], dtype=torch.uint64).flip(0)", [2**64 - 1, 1]),
        ("torch.full((1,), 2**63 + 1, dtype=torch.uint64)", [2**63 + 1]),
        ("tensor([-1, 65_537]).to(torch.uint16)", [65_535, 1]),
        ("tensor([-1]).to(torch.uint64)", [2**64 - 1]),
        ("tensor([1.5e19], dtype=torch.float64).to(torch.uint64)", [15 * 10**18]),
        ("tensor([2**64 - 1], dtype=torch.uint64).float()", [2.0**64]),
        ("tensor([17.0, 19.0, 2**-10, 3 * 2**-10]).to(torch.float8_e4m3fn)", [16, 20, 0, 2**-8]),
        ("tensor([1.125 + 2**-40], dtype=torch.float64).to(torch.float8_e5m2)", [1.25]),
        ("tensor([2.9, 3.0, 2**-140]).to(torch.float8_e8m0fnu)", [2, 4, 2**-127]),
        ("tensor([1.0, -2.0], dtype=torch.float8_e4m3fn).view(torch.uint8)", [0x38, 0xC0]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


@pytest.mark.parametrize("dtype", dtypes.FLOAT8, ids=str)
def test_every_float8_number_rounds_to_itself(dtype):
    numbers = np.arange(256, dtype=np.uint8).view(dtype.numpy).astype(float)
    np.testing.assert_array_equal(dtype.round(numbers), numbers)


@pytest.mark.parametrize(
    ("number", "dtype", "right", "wrong"),
    [
        (1000.0, "e4m3fn", [nan, 448.0], [416.0, -448.0]),
        (-(2**63), "e4m3fn", [nan, -448.0], [448.0]),
        (-inf, "e4m3fn", [nan, -448.0], [448.0]),
        (460.0, "e4m3fn", [448.0], [nan]),
        (nan, "e4m3fn", [nan], [448.0]),
        (1e6, "e5m2", [inf, 57344.0], [nan]),
        (inf, "e5m2", [inf], [57344.0]),
        (-0.0, "e4m3fnuz", [0.0], [nan]),
    ],
)
def test_only_what_overflows_may_saturate(evaluate, number, dtype, right, wrong):
    result = evaluate(f"tensor([{number}]).to(torch.float8_{dtype})")
    for value in right:
        check_values("y", result, np.array([value]))
    for value in wrong:
        with pytest.raises(Mismatch):
            check_values("y", result, np.array([value]))


def test_randint_reaches_the_upper_half_of_uint64(evaluate):
    result = evaluate("torch.randint(2**64 - 1, (3000,), dtype=torch.uint64)")
    sample = np.random.default_rng(0).integers(2**64 - 1, size=3000, dtype=np.uint64)
    assert result.shape == (3000,)
    assert result.promise(sample) is None
    assert result.promise(sample // 2) is not None


def test_promotion_is_left_open(evaluate):
    with pytest.raises(Unspecified):
        evaluate("torch.cat([tensor([1], dtype=torch.uint16), tensor([1])])")
