"""The strategies that users import."""

import copy
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from torchconform.strategies import Call, calls, tensors

EXAMPLE = Path(__file__).parent.parent / "examples" / "own_tests"
SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    phases=[Phase.generate, Phase.shrink],
)


def drawn(strategy, count=40):
    found = []

    @settings(SEEDED, max_examples=count)
    @given(strategy)
    def collect(value):
        found.append(value)

    collect()
    return found


def pasted(strategy, holds):
    """The falsifying example, from the text that Hypothesis prints."""

    @settings(SEEDED, max_examples=300)
    @given(strategy)
    def check(value):
        assert holds(value)

    with pytest.raises(AssertionError) as failure:
        check()
    source = re.search(r"value=(.*),", "\n".join(failure.value.__notes__))[1]
    return eval(source, {"torch": torch, "Call": Call})


def overlaps(x):
    cells = torch.arange(x.untyped_storage().nbytes() // x.element_size())
    return cells.as_strided(x.shape, x.stride()).unique().numel() < x.numel()


def test_the_example_passes_and_leaves_hypothesis_as_it_was(tmp_path):
    (tmp_path / "test_example.py").write_text((EXAMPLE / "test_my_functions.py").read_text())
    program = """if True:
        import sys, pytest, torchconform
        assert "numpy" not in sys.modules
        from torchconform import declare, summed
        from torchconform.strategies import calls, tensors
        assert "torch" not in sys.modules
        status = pytest.main(["-q", "--hypothesis-seed=0"])
        assert "torchconform.search.generation" not in sys.modules
        sys.exit(status)
    """
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 passed" in done.stdout


def test_tensors_are_awkward_unless_told_otherwise():
    found = drawn(tensors(torch.float32, rank=2), 120)
    assert all(type(x) is torch.Tensor and x.ndim == 2 for x in found)
    assert any(map(overlaps, found))
    assert any(x.storage_offset() for x in found)
    assert any(not x.isfinite().all() for x in found)
    assert any(not x.numel() for x in found)

    tame = drawn(tensors(torch.float32, rank=2, writable=True, special=False), 120)
    assert not any(map(overlaps, tame))
    assert all(x.isfinite().all() for x in tame)
    assert any(not x.is_contiguous() for x in tame)


def test_tensors_have_what_was_asked_for():
    shapes = st.tuples(st.integers(1, 2), st.just(3))
    found = drawn(tensors([torch.bfloat16, "complex64"], shapes, requires_grad=True))
    assert {x.dtype for x in found} == {torch.bfloat16, torch.complex64}
    assert {x.shape for x in found} == {(1, 3), (2, 3)}
    assert all(x.requires_grad and x.is_leaf for x in found)
    assert all(x.is_meta and x.shape == (400,) for x in drawn(tensors(shape=400, device="meta")))


def test_a_falsifying_tensor_is_small_and_pastes_with_its_layout():
    x = pasted(tensors(), lambda x: x.is_contiguous())
    assert not x.is_contiguous()
    assert (x.dtype, x.numel()) == (torch.float32, 2)


def test_a_falsifying_call_pastes_with_its_aliases():
    call = pasted(calls("add", torch.int8), lambda call: call.args[0] is not call.args[1])
    assert call.args[0] is call.args[1]
    assert (call.function, call.args[0].dtype) == (torch.add, torch.int8)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("cat", torch.cat),
        ("torch.Tensor.sum", torch.Tensor.sum),
        ("pad", torch.nn.functional.pad),
        ("argsort", torch.argsort),  # torch refuses some of its documented calls
        ("detach_", torch.Tensor.detach_),
    ],
)
def test_calls_are_valid_and_of_one_function(name, function):
    for call in drawn(calls(name, torch.float32), 25):
        assert call.function is function
        assert call(lambda *args, **kwargs: (args, kwargs)) == (call.args, call.kwargs)
        assert isinstance(call(), torch.Tensor)


def test_a_copy_of_a_call_has_arguments_of_its_own():
    for call in drawn(calls("zero_", torch.int64), 10):
        before = call.args[0].clone()
        assert not copy.deepcopy(call)().any()
        assert torch.equal(call.args[0], before)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tensors("float8"), "dtype has 'float8'"),
        (lambda: tensors([]), "dtype=[] is empty"),
        (lambda: tensors(shape=(2, -1)), "shape=(2, -1)"),
        (lambda: tensors(shape=(2,), rank=1), "shape=(2,) and rank=1"),
        (lambda: tensors(rank=[1, 99]), "rank=99"),
        (lambda: tensors(device="abacus"), "device='abacus'"),
        (lambda: tensors(special="no"), "special='no'"),
        (lambda: tensors(torch.int8, requires_grad=True), "dtype=torch.int8"),
        (lambda: drawn(tensors(shape=st.just("wide"))), "shape='wide'"),
        (lambda: calls("stak"), "did you mean stack"),
        (lambda: calls(torch.cat), "must be a string"),
        (lambda: calls("empty"), "name='empty' has too few calls"),
        (lambda: calls("bitwise_and", torch.float32), "with dtype=torch.float32"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        make()
