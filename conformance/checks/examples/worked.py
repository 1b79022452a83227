"""Worked examples: calls with their answers. The model must give each, and torch the model's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from torchconform.reference.core.case import Case
from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.outcomes import Refused
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program
from torchconform.reference.core.tensor import Tensor, new

REFUSED = "an error"


@dataclass(frozen=True)
class Example:
    op: str
    text: str
    #: Of the last line: a list or number for values, a tuple for a shape, `Each` or REFUSED.
    answer: Any

    @property
    def case(self) -> Case:
        return parse(self.text)

    def holds_in_model(self) -> bool:
        case, program = self.case, Program()
        try:
            result = [program.run(step) for step in case.steps][-1]
        except Refused:
            return self.answer == REFUSED
        if case.steps[-1].function == "attribute.grad":
            result = _gradient(case)
        return self.answer != REFUSED and _agrees(result, self.answer)


@dataclass(frozen=True)
class Each:
    """An answer for each of several results."""

    answers: list[Any]


def _gradient(case: Case) -> Tensor:
    [leaf], objective = case.inputs, Objective(case, case.steps[:-1], "cpu")
    slopes = [objective.slope(leaf, direction) for direction in np.eye(leaf.numel())]
    return new([(slope.low + slope.high) / 2 for slope in slopes if slope], leaf.dtype)


def _agrees(result: Any, answer: Any) -> bool:
    if isinstance(answer, Each):
        return len(result) == len(answer.answers) and all(map(_agrees, result, answer.answers))
    if not isinstance(result, Tensor):
        return bool(result == answer)
    if isinstance(answer, tuple):
        return result.shape == answer
    return result.shape == np.shape(answer) and np.allclose(result.values, answer, 1e-5, 0)


M = "tensor([[1, 2], [3, 4]])"
J = "tensor([[0, 1], [1, 2], [2, 3]])"
ONES = "tensor([[1.0, 1.0], [1.0, 1.0]])"
MASK = "tensor([[True, True, False], [False, True, True]])"
TRANSPOSED = "counting(2, 3).t()"

_BY_OPERATION: dict[str, dict[str, Any]] = {
    "cat": {
        "torch.cat([counting(4, 35, 8), counting(6, 35, 8)])": (10, 35, 8),
        "torch.cat([counting(10, 35, 4), counting(10, 35, 4)], 2)": (10, 35, 8),
        "torch.cat([counting(4, 32, 8), counting(6, 35, 8)])": REFUSED,
        "torch.cat([counting(35, 8), counting(35, 8)])": (70, 8),
    },
    "stack": {
        "torch.stack([counting(35, 8), counting(35, 8)])": (2, 35, 8),
        "torch.stack([counting(35, 8), counting(35, 8)], 2)": (35, 8, 2),
        "torch.stack([counting(35, 8), counting(35, 4)])": REFUSED,
        "x = counting(2, 4); torch.stack([x, x, x], 0)": (3, 2, 4),
        "x = counting(2, 4); torch.stack([x, x, x], 1)": (2, 3, 4),
        "x = counting(2, 4); torch.stack([x, x, x], 2)": (2, 4, 3),
    },
    "split": {
        "counting(10, 35, 8).split([4, 2, 2, 2])": Each([(n, 35, 8) for n in (4, 2, 2, 2)]),
        "counting(10, 35, 8).split(1)": Each([(1, 35, 8)] * 10),
    },
    "chunk": {
        "counting(10, 35, 8).chunk(2)": Each([(5, 35, 8)] * 2),
        "counting(10, 35, 8).chunk(10)": Each([(1, 35, 8)] * 10),
    },
    "unbind": {"counting(10, 35, 8).unbind()": Each([(35, 8)] * 10)},
    "norm": {f"{ONES}.norm(1)": 4, f"{ONES}.norm(2)": 2, f"{ONES}.norm(inf)": 1},
    "softmax": {"counting(4, 10).softmax(1).mean(1)": [0.1] * 4},
    "pad": {
        "F.pad(tensor([7, 8, 1, 6]), (0, 2))": [7, 8, 1, 6, 0, 0],
        "F.pad(counting(4, 1, 28, 28), (2, 2, 2, 2))": (4, 1, 32, 32),
    },
    "repeat": {"counting(4, 3, 32, 32).repeat(2, 1, 3, 3)": (8, 3, 96, 96)},
    "clamp": {"counting(9).clamp(2, 7)": [2, 2, 2, 3, 4, 5, 6, 7, 7]},
    "min": {"counting(9).max(tensor(2.0)).min(tensor(7.0))": [2, 2, 2, 3, 4, 5, 6, 7, 7]},
    "index_select": {
        "counting(4, 2).index_select(0, tensor([3, 1, 0, 2]))": [[6, 7], [2, 3], [0, 1], [4, 5]],
        "counting(4, 35, 8).index_select(1, tensor([0, 3, 8, 11, 12, 26]))": (4, 6, 8),
    },
    "getitem": {
        "counting(2, 3, 4)[:, -1, :]": (2, 4),
        "counting(2, 4, 3)[..., 0:1]": (2, 4, 1),
        "counting(4, 35, 8)[:, :, tensor([1, 0, 0, 1, 1, 0, 0, 1], dtype=torch.bool)]": (4, 35, 4),
        "counting(4, 35, 8)[:, :, tensor([True, False])]": REFUSED,
        f"counting(2, 3, 8)[{MASK}]": (4, 8),
        f"i, j = {MASK}.nonzero().unbind(1); x = counting(2, 3, 8); x[i, j].equal(x[{MASK}])": True,
    },
    "gather": {
        f"tensor([[5, 0, 7, 8], [8, 4, 5, 8], [4, 2, 2, 0]]).gather(1, {J})": [
            [5, 0], [4, 5], [2, 0],
        ],
    },
    "scatter": {
        f"tensor([[2, 5, 8, 0], [4, 2, 2, 2], [0, 7, 0, 7]]).scatter(1, {J}, 10)": [
            [10, 10, 8, 0], [4, 10, 10, 2], [0, 7, 10, 10],
        ],
        "x = torch.zeros(8, device=device)\n"
        "x.scatter(0, tensor([4, 3, 1, 7]), tensor([4.4, 3.3, 1.1, 7.7]))": [
            0, 1.1, 0, 3.3, 4.4, 0, 0, 7.7,
        ],
    },
    "one_hot": {
        "labels = tensor([3, 0, 9, 3]); zeros = torch.zeros(4, 10, device=device).long()\n"
        "zeros.scatter(1, labels.view(4, 1), 1).equal(F.one_hot(labels, 10))": True,
    },
    "setitem": {
        "x = torch.zeros(4, 4, 4, device=device)\n"
        "x[tensor([1, 3])] = counting(2, 4, 4); x.sum((1, 2))": [0, 120, 0, 376],
        "x = counting(2); x[:] = 5; x.clone()": [5, 5],
    },
    "where": {
        "torch.where(tensor([[1, 0, 0], [0, 1, 0], [1, 1, 0]], dtype=torch.bool))": Each(
            [[0, 1, 2, 2], [0, 1, 0, 1]]
        ),
    },
    "meshgrid": {"torch.meshgrid(counting(100), counting(100))": Each([(100, 100)] * 2)},
    "matmul": {
        "tensor([2.0, 3.0, 4.0]) @ counting(3, 4)": [44, 53, 62, 71],
        "tensor(2.0) @ counting(3, 4)": REFUSED,
        "counting(3, 4) @ counting(4, 2)": [[28, 34], [76, 98], [124, 162]],
        f"{M}.float() @ tensor([[1.0, -1.0], [1.0, -1.0]])": [[3, -3], [7, -7]],
    },
    "mv": {f"{M}.float().mv(tensor([1.0, 2.0]))": [5, 11]},
    "dot": {"tensor([1.0, 2.0]).dot(tensor([3.0, 4.0]))": 11},
    "addmm": {
        "tensor([2.0, 3.0, 0.0, 5.0]).addmm(counting(2, 3), counting(3, 4))": [
            [22, 26, 26, 34], [58, 71, 80, 97],
        ],
    },
    "mul": {
        f"{M} * tensor([1, 2])": [[1, 4], [3, 8]],
        "x = counting(4, requires_grad=True); (x * x).sum().backward(); x.grad": [0, 2, 4, 6],
    },
    "add": {
        "counting(3, 1) + counting(1, 2)": [[0, 1], [1, 2], [2, 3]],
        "y = counting(2); y += tensor([5.0, 5.0]); y.clone()": [5, 6],
        "y = counting(2); y.add_(1); y.clone()": [1, 2],
        "x = counting(2); y = counting(2); torch.add(x, x, out=y); y.clone()": [0, 2],
        "y = counting(2); y + 1; y.clone()": [0, 1],
    },
    "div": {"tensor([1.0, 2.0, 4.0, 8.0]) / tensor([2, 2, 2, 2])": [0.5, 1, 2, 4]},
    "pow": {"tensor([1.0, 2.0, 4.0, 8.0]) ** tensor([2, 2, 2, 2])": [1, 4, 16, 64]},
    "exp": {
        "x = counting(4, requires_grad=True); x.exp().sum().backward(); x.grad": [
            1, 2.71828, 7.38906, 20.0855,
        ],
    },
    "sum": {f"{M}.sum()": 10, f"{M}.sum(axis=0)": [4, 6], f"{M}.sum(0, keepdim=True)": [[4, 6]]},
    "mean": {
        "counting(4, 2, 3).mean()": (),
        "counting(4, 2, 3).mean(0)": (2, 3),
        "counting(4, 2, 3).mean(0, keepdim=True)": (1, 2, 3),
    },
    "max": {
        "tensor([1, 5, 2]).max(0)": Each([5, 1]),
        "torch.max(tensor([1, 2, 4, -1]), tensor([0, 4, 10, -3]))": [1, 4, 10, -1],
        "torch.max(torch.arange(-4, 4, device=device), tensor(0))": [0, 0, 0, 0, 0, 1, 2, 3],
    },
    "argmax": {"counting(3, 4).argmax(1)": [3, 3, 3], "counting(3, 4).argmax(0)": [2, 2, 2, 2]},
    "topk": {"counting(1, 1, 4, 4).topk(1)": Each([(1, 1, 4, 1)] * 2)},
    "expand": {
        "counting(3).expand(5, 3)": (5, 3),
        "counting(2, 3, 1).expand(2, 3, 20)": (2, 3, 20),
        "counting(3).expand(3, 5)": REFUSED,
    },
    "t": {f"{TRANSPOSED}.stride()": (1, 3)},
    "view": {
        f"{TRANSPOSED}.view(-1)": REFUSED,
        "x = counting(2, requires_grad=True); v = x.view(2); x.requires_grad_(False)\n"
        "v.requires_grad": True,
    },
    "contiguous": {f"{TRANSPOSED}.contiguous().stride()": (2, 1)},
    "permute": {"counting(28, 28, 3).permute(2, 0, 1)": (3, 28, 28)},
    "reshape": {"counting(12).reshape(3, -1)": (3, 4)},
    "max_pool2d": {"F.max_pool2d(counting(1, 1, 4, 4), 2)": [[[[5, 7], [13, 15]]]]},
    "long": {"x = counting(2, requires_grad=True); y = x.long(); y += 1; x.clone()": [0, 1]},
    "clone": {
        "x = counting(2, requires_grad=True); y = x.clone(); y += 1; x.clone()": [0, 1],
        "x = counting(2, requires_grad=True); y = x.clone(); y += 1; y.requires_grad": True,
    },
    "copy_": {
        "x = counting(2, requires_grad=True); y = counting(2).copy_(x); y += 1; x.clone()": [0, 1],
        "y = counting(2).copy_(counting(2, requires_grad=True)); y += 1; y.requires_grad": True,
    },
    "item": {"float(counting(6))": REFUSED},
    "numpy": {"counting(2, requires_grad=True).numpy()": REFUSED},
}  # fmt: skip

EXAMPLES = [Example(op, *each) for op, texts in _BY_OPERATION.items() for each in texts.items()]
