import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused

IMAGE = "counting(1, 3, 3)"  # 0 to 8
ONES = "tensor([[[[1.0, 1.0], [1.0, 1.0]]]])"
CORNER = "tensor([[[[1.0, 0.0], [0.0, 0.0]]]])"


@pytest.mark.parametrize(
    ("arguments", "plane"),
    [
        (ONES, [[8, 12], [20, 24]]),
        (CORNER, [[0, 1], [3, 4]]),  # the kernel is not flipped
        (f"{ONES}, tensor([0.5]), padding='valid'", [[8.5, 12.5], [20.5, 24.5]]),
        (f"{ONES}, stride=2, padding=1", [[0, 3], [9, 24]]),
        (f"{ONES}, dilation=(2, 1)", [[14, 18]]),
        (f"{ONES}, padding='same'", [[8, 12, 7], [20, 24, 13], [13, 15, 8]]),
    ],
)
def test_conv2d(evaluate, arguments, plane):
    result = evaluate(f"F.conv2d({IMAGE}, {arguments})")
    assert result.values.tolist() == [plane]
    assert (result.slack < 1e-300).all()  # these sums are exact in any order


def test_each_group_of_filters_sees_its_own_channels(evaluate):
    result = evaluate("F.conv2d(counting(1, 4, 1, 1), counting(4, 2, 1, 1), groups=2)")
    assert result.values.ravel().tolist() == [1, 3, 2 * 4 + 3 * 5, 2 * 6 + 3 * 7]


def test_a_unit_more_of_a_strided_1x1_weight_adds_one_for_each_window(evaluate):
    images = "tensor([1.0], shape=(8, 3, 32, 32), strides=(0, 0, 0, 0))"
    result = evaluate(f"F.conv2d({images}, tensor([[[[1.0]], [[0.0]], [[0.0]]]]), stride=2)")
    assert result.values.sum() == 2048


def test_without_input_channels_conv2d_gives_the_bias(evaluate):
    result = evaluate("F.conv2d(counting(0, 1, 2), counting(2, 0, 1, 1), tensor([3.0, 4.0]))")
    assert result.values.tolist() == [[[3, 3]], [[4, 4]]]


@pytest.mark.parametrize(
    ("call", "values"),
    [
        ("F.conv1d(counting(1, 5), tensor([[[1.0, 2.0]]]), stride=2, padding=1)", [0, 5, 11]),
        ("F.conv3d(counting(1, 2, 2, 3), ones(1, 1, 2, 2, 2))", [40, 48]),
        ("F.conv_transpose1d(tensor([[1.0, 2.0]]), tensor([[[1.0, 10.0]]]))", [1, 12, 20]),
        (
            "F.conv_transpose1d(tensor([[1.0, 2.0]]), tensor([[[1.0, 10.0]]]), None, 3, 1, 1)",
            [10, 0, 2, 20],
        ),
        ("F.conv_transpose1d(tensor([[inf, 2.0]]), ones(1, 1, 2), dilation=2)", [np.inf, 2] * 2),
    ],
)
def test_other_ranks_and_the_transpose(evaluate, call, values):
    assert evaluate(call).values.ravel().tolist() == values


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_the_transpose_is_the_adjoint(evaluate, rank):
    settings = "stride=2, padding=1, dilation=2, groups=2"
    image, kernels, seeds = (
        f"counting{(*channels, *[size] * rank)}"
        for channels, size in [((2, 4), 6), ((6, 2), 2), ((2, 6), 3)]
    )
    forward = evaluate(f"F.conv{rank}d({image}, {kernels}, {settings})")
    back = evaluate(f"F.conv_transpose{rank}d({seeds}, {kernels}, output_padding=1, {settings})")
    with_seeds, with_image = (t.values.ravel() @ np.arange(t.numel()) for t in (forward, back))
    assert with_seeds == with_image


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_padding_that_leaves_nothing_is_refused_in_every_dtype(evaluate, dtype):
    operands = f"ones(2, 4, 6, 6, dtype=torch.{dtype}), ones(4, 1, 3, 3, dtype=torch.{dtype})"
    with pytest.raises(Refused, match="too-small"):
        evaluate(f"F.conv_transpose2d({operands}, padding=(4, 0), groups=4)")
