import pytest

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
