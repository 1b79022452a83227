def test_unfold_has_a_column_for_each_window(evaluate):
    columns = evaluate("F.unfold(counting(1, 2, 2, 3), (1, 2), padding=(0, 1), stride=2)")
    assert columns.values.tolist() == [[[0, 1], [0, 2], [0, 7], [6, 8]]]


def test_fold_adds_up_the_windows_that_overlap(evaluate):
    image = evaluate("F.fold(F.unfold(counting(1, 1, 3, 3), 2), 3, 2)")
    assert image.values.tolist() == [[[[0, 2, 2], [6, 16, 10], [6, 14, 8]]]]
