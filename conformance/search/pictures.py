"""A failure's memory, as the few cells that a report draws."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from torchconform.judge.mismatch import Mismatch, Sides
from torchconform.reference.core.case import Case, Input, Item, Step, leaves
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.tensor import Storage, Tensor
from torchconform.reports.results import Block, Picture, Window

Named = dict[str, Tensor]

_CELLS, _TENSORS = 12, 4
_NAME = re.compile(r"\b[xy]\d+(?:\[\d+\])?")
#: The kinds that an operand's layout can cause.
_OF_OPERANDS = {"wrong-value", "wrong-grad", "accepts-invalid", "refuses-valid", "crash"}


def picture(case: Case, mismatch: Mismatch, device: str) -> Picture | None:
    """None where neither layout nor sharing has a part in the failure."""
    drawn = None
    if mismatch.sides:
        drawn = _outcome(mismatch, mismatch.sides)
    elif mismatch.kind in _OF_OPERANDS and (odd := _odd_operands(case, mismatch.step, device)):
        drawn = Picture(operands=[_block(group) for group in odd])
    if drawn and device == "meta":
        for block in (*drawn.operands, *drawn.expected, *drawn.actual):
            block.values = [""] * len(block.values)
    return drawn


def _outcome(mismatch: Mismatch, sides: Sides) -> Picture | None:
    """The tensors that the message names, and those that share their memory on either side."""
    named = [name for name in _NAME.findall(mismatch.message) if name in sides.actual]
    if not any(sides.actual[name].numel() for name in named):
        return None
    both = (sides.expected, sides.actual)
    sharing = [k for side in both for name in named for k in _sharers(side, name)]
    chosen = list(dict.fromkeys([*named, *sharing]))[:_TENSORS]
    expected, actual = ({k: side[k] for k in side if k in chosen} for side in both)
    culprit = named[0]
    if mismatch.elements:  # a write: these are the cells of the culprit's storage
        wrong = np.flatnonzero(mismatch.elements.wrong).tolist()
        return Picture(
            expected=[_block(_sharers(expected, culprit), wrong, sides.expected[culprit])],
            actual=[_block(_sharers(actual, culprit), wrong, sides.actual[culprit])],
        )
    wanted, got = ([_block(group) for group in _by_storage(side)] for side in (expected, actual))
    if wanted == got:  # the fault is in which Python object it is
        return None
    for window in (window for block in got for window in block.windows):
        window.wrong = window.name == culprit
    return Picture(expected=wanted, actual=got)


def _odd_operands(case: Case, index: int, device: str) -> list[Named]:
    """The step's operands that are not contiguous or that share a storage, by storage."""
    program = Program(Terms(device))
    try:
        for step in case.steps[:index]:
            program.run(step)
    except (Refused, Unspecified):  # the case leans on strides that torch was free to choose
        return []
    live = dict(program.tensors(case))
    used = _used(case.steps[index], program)
    if any(tensor.computed for tensor in used):  # a backward pass reads the forward's operands
        used += [program.resolve(each) for each in case.inputs]
    settled = {k: t for k, t in live.items() if t.strides_promised and t.sharing_promised}
    operands = {name: tensor for name, tensor in settled.items() if tensor in used}
    groups = _by_storage(dict(list(operands.items())[:_TENSORS]))
    return [group for group in groups if _is_odd(list(group.values()))]


def _used(step: Step, program: Program) -> list[Tensor]:
    given = leaves((step.args, step.kwargs), object)
    values = [program.resolve(each) for each in given if isinstance(each, Input | Step | Item)]
    return list(leaves(values, Tensor))


def _is_odd(tensors: Sequence[Tensor]) -> bool:
    filled = [tensor for tensor in tensors if tensor.numel()]
    return len(set(filled)) > 1 or not all(tensor.is_contiguous() for tensor in filled)


def _sharers(tensors: Named, name: str) -> Named:
    return {k: tensor for k, tensor in tensors.items() if tensor.storage is tensors[name].storage}


def _by_storage(tensors: Named) -> list[Named]:
    groups: dict[Storage, Named] = {}
    for name, tensor in tensors.items():
        groups.setdefault(tensor.storage, {})[name] = tensor
    return list(groups.values())


def _block(tensors: Named, wrong: Sequence[int] = (), unit: Tensor | None = None) -> Block:
    """The cells from just before the first wrong one, or else the last tensor's first."""
    unit = unit or min(tensors.values(), key=_width)
    last, size = [*tensors.values()][-1], len(unit.cells)
    focus = wrong[0] if wrong else last.offset * _width(last) // _width(unit)
    start = max(min(focus - _CELLS // 4, size - _CELLS), 0)
    shown = range(start, min(start + _CELLS, size))
    addresses = [cell * _width(unit) for cell in shown]
    return Block(
        size=size,
        start=start,
        values=[_value(unit, cell) for cell in shown],
        wrong=[cell for cell in wrong[:_CELLS] if cell in shown],
        windows=[_window(name, tensor, addresses) for name, tensor in tensors.items()],
    )


def _window(name: str, tensor: Tensor, addresses: Iterable[int]) -> Window:
    # Not `tensor.positions`: a tensor that torch got wrong may reach outside its storage.
    positions = np.full(tensor.shape if tensor.numel() else 0, tensor.offset)
    for dim, (size, stride) in enumerate(zip(positions.shape, tensor.strides)):
        if size > 1:  # or else the stride may be too large for NumPy
            np.moveaxis(positions, dim, -1)[...] += np.arange(size) * stride
    elements = []
    for address in addresses:
        hits = np.argwhere(positions == address // _width(tensor))
        first = f"[{','.join(map(str, hits[0])) or '()'}]" if len(hits) else ""
        elements.append(f"{first} +{len(hits) - 1}" if len(hits) > 1 else first)
    layout = f"strides {_tight(tensor.strides)}, offset {tensor.offset}"
    layout = layout if tensor.strides_promised else "any strides"
    return Window(name=name, layout=f"shape {_tight(tensor.shape)}, {layout}", elements=elements)


def _tight(sizes: tuple[int, ...]) -> str:
    """Without spaces, so that a narrow label never breaks inside it."""
    return str(sizes).replace(" ", "")


def _width(tensor: Tensor) -> int:
    return tensor.dtype.numpy.itemsize


def _value(tensor: Tensor, cell: int) -> str:
    slack, value = tensor.storage.slack, tensor.cells[cell].item()
    if slack is not None and np.isinf(slack[cell * len(slack) // len(tensor.cells)]):
        return "any"
    return str(value) if isinstance(value, int) else f"{value:.5g}"
