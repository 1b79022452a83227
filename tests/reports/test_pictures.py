"""From what a worker saw to the cells that a report draws. The worker's answers are made up."""

import numpy as np

from torchconform.base.files import encode_json
from torchconform.judge.mismatch import Mismatch
from torchconform.judge.observation import Observation, Seen, Snapshot
from torchconform.judge.ruling import judge
from torchconform.reference.core.case import Case, Input, step
from torchconform.reference.core.dtypes import float32
from torchconform.search.pictures import picture

SQUARE = Input.of([[1, 2], [3, 4]], float32)


def strided(shape, strides, offset, size):
    return Input(float32, shape, strides, offset, size, np.arange(size, dtype=float))


def seen(name, shape, strides, block, **more):
    return Seen("float32", shape, strides, "device", name, False, block, **more)


def drawn(call, tensors, **changed):
    case = Case.of(call)
    blocks = {name: np.float32(cells).tobytes() for name, cells in changed.items()}
    snapshot = Snapshot({"tensor": "y0"}, {each.first_name: each for each in tensors}, blocks)
    return picture(case, judge(case, Observation([snapshot])).mismatch, "cpu")


def rows(blocks):
    return [{window.name: window.elements for window in block.windows} for block in blocks]


def test_a_copy_that_shares_memory_lies_on_its_inputs_storage():
    tensors = [seen(name, (2, 2), (2, 1), "x0") for name in ("x0", "y0")]
    memory = drawn(step("torch.cat", [SQUARE]), tensors)
    dense = ["[0,0]", "[0,1]", "[1,0]", "[1,1]"]
    assert rows(memory.expected) == [{"x0": dense}, {"y0": dense}]
    assert rows(memory.actual) == [{"x0": dense, "y0": dense}]
    assert [window.wrong for window in memory.actual[0].windows] == [False, True]


def test_wrong_strides_are_drawn_even_if_they_leave_the_storage():
    tensors = [seen("x0", (2, 2), (2, 1), "x0"), seen("y0", (2, 2), (1, 9), "x0")]
    memory = drawn(step("torch.transpose", SQUARE, 0, 1), tensors)
    assert rows(memory.expected)[0]["y0"] == ["[0,0]", "[1,0]", "[0,1]", "[1,1]"]
    assert rows(memory.actual)[0]["y0"] == ["[0,0]", "[1,0]", "", ""]


def test_a_write_into_a_large_storage_is_drawn_around_its_cell():
    large = strided((2,), (50_000,), 0, 60_000)
    cells = np.arange(60_000)
    cells[50_001] = -1
    tensors = [seen("x0", (2,), (50_000,), "x0"), seen("y0", (2,), (1,), "y0")]
    memory = drawn(step("torch.cat", [large]), tensors, x0=cells, y0=[0, 50_000])
    [expected], [actual] = memory.expected, memory.actual
    assert (actual.size, actual.start, actual.wrong) == (60_000, 49_998, [50_001])
    assert (expected.values[3], actual.values[3]) == ("50001", "-1")
    assert actual.windows[0].elements[:4] == ["", "", "[1]", ""]
    assert len(encode_json(memory)) < 2000


def operands(call, kind="wrong-value", device="cpu"):
    case = Case.of(call)
    memory = picture(case, Mismatch("values", kind, "", step=len(case.steps) - 1), device)
    return memory and memory.operands


def test_only_operands_with_an_odd_layout_are_drawn():
    expanded = strided((3, 2), (0, 2), 1, 4)
    call = step("torch.cat", [SQUARE, expanded])
    assert rows(operands(call)) == [{"x1": ["", "[0,0] +2", "", "[0,1] +2"]}]
    assert operands(call, device="meta")[0].values == [""] * 4
    assert operands(call, kind="wrong-dtype") is None
    assert operands(step("torch.cat", [SQUARE, SQUARE])) is None


def test_a_dim_of_size_one_may_have_any_stride():
    odd = strided((1, 2), (2**63, 2), 0, 3)
    assert rows(operands(step("torch.cat", [odd]))) == [{"x0": ["[0,0]", "", "[0,1]"]}]


def test_operands_that_overlap_share_a_storage():
    whole = Input.of([1, 2, 3], float32)
    left, right = (step("Tensor.narrow", whole, 0, start, 2) for start in (0, 1))
    overlap = {"y0": ["[0]", "[1]", ""], "y1": ["", "[0]", "[1]"]}
    assert rows(operands(step("Tensor.copy_", left, right), "accepts-invalid")) == [overlap]
