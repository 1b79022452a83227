import numpy as np
import pytest

from torchconform.spec.modules import attention, encoder

FAST = "batch_first=True, training=False"


def test_heads_attend_with_their_own_features(evaluate):
    weights = """{'in_proj_weight': tensor([[1.0, 0], [0, 1], [1, 0], [0, 1], [1, 0], [0, 1]]),
        'out_proj.weight': tensor([[1.0, 0], [0, 1]])}"""
    output, shares = evaluate(f"""x = tensor([[0.0, 2], [1, 4]])
MultiheadAttention({weights}, tensor([[1.0, 0]]), x, x, embed_dim=2, num_heads=2, bias=False)""")
    share = np.e / (1 + np.e)
    assert output.values[0] == pytest.approx([share, 3])
    assert shares.values[0, 1] == pytest.approx((share + 0.5) / 2)


def test_true_hides_a_key_and_no_mask_hides_an_added_one(evaluate):
    masked = "key_padding_mask=tensor([True, True]), add_zero_attn=True"
    _, shares = evaluate(attention("initial(2, 4)", masked))
    assert shares.values.tolist() == [[0, 0, 1]] * 2


def test_a_query_that_sees_no_key_is_left_open(evaluate):
    output, _ = evaluate(attention("initial(2, 4)", "attn_mask=tensor([[0, 0], [-inf, -inf]])"))
    assert np.isinf(output.slack).tolist() == [[False] * 4, [True] * 4]


def test_a_constant_mask_changes_nothing_in_an_encoder_layer(evaluate):
    plain, masked = (
        evaluate(encoder("initial(2, 3, 4)", f"{FAST}, src_mask={mask}"))
        for mask in ("None", "ones(3, 3)")
    )
    assert masked.values == pytest.approx(plain.values)
    assert masked.slack.max() < 1e-3 * np.abs(masked.values).max()


def test_an_encoder_layer_evaluates_half_precision_activations_under_autocast(evaluate):
    layer = encoder("initial(2, 3, 4, dtype=torch.bfloat16)", FAST)
    result = evaluate(f"with Autocast(torch.bfloat16): {layer}")
    assert result.values == pytest.approx(evaluate(encoder("initial(2, 3, 4)", FAST)).values)
