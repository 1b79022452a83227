def test_pixel_shuffle_lays_channels_out_in_squares(evaluate):
    image = evaluate("F.pixel_shuffle(counting(4, 1, 2), 2)")
    assert image.values.tolist() == [[[0, 2, 1, 3], [4, 6, 5, 7]]]


def test_pixel_unshuffle_undoes_it(evaluate):
    back = evaluate("F.pixel_unshuffle(F.pixel_shuffle(counting(2, 18, 2, 3), 3), 3)")
    assert back.shape == (2, 18, 2, 3)
    assert back.values.ravel().tolist() == list(range(216))
