"""What lockstep knows of a function, and of one call of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchconform.worker.lockstep.tensors import found_in

_PREFIX = re.compile(r"torch\.(Tensor\.|nn\.functional\.|nn\.utils\.|nn\.|optim\.)?")
# They compute nothing that the tensor's outline does not hold.
_TRIVIAL = re.compile(
    r"size|dim|ndimension|numel|nelement|stride|storage\w*|_?(un)?typed_storage|data_ptr|len|hash"
    r"|element_size|has_names|get_device|is_(?!nonzero)\w+|reduce_ex|setstate|dir|dlpack\w*"
    r"|register_\w*hook|retain_grad|share_memory_|record_stream|result_type|_(?!foreach)\w+"
    r"|\w*profiler\w*\..*|set_grad_enabled|device"
)
_DRAWS = re.compile(
    r"rand|dropout|bernoulli|normal(?!ize)|uniform|multinomial|poisson$|exponential|geometric|cauchy"
    r"|gumbel|rrelu|attention|lstm|gru|rnn|fractional|binomial|standard_gamma|dirichlet|lowrank"
    r"|lobpcg|^ops\."
)
_RECURRENT = re.compile(r"(lstm|gru|rnn_tanh|rnn_relu)(_cell)?")
_SUMS = re.compile(r"sum|mean|mm|matmul|linear|conv|dot|mv$|trace|inner|outer")
_UNINITIALISED = re.compile(r"(new_)?empty\w*|new|resize_\w*")
_FILLS = re.compile(r"(copy|fill|zero|constant|\w*normal|\w*uniform|bernoulli|random|exponential)_")
_RUNNING_STATISTICS = re.compile(r"(batch|instance)_norm")
_IN_PLACE_OPERATOR = re.compile(r"__(i(add|sub|mul|\w*div|mod|pow|and|x?or|[lr]shift)|setitem)__")
_FOLLOWS_STRIDES = re.compile(r"reshape\w*|flatten|ravel|contiguous|to|einsum")


class Function:
    def __init__(self, name: str, form: str = "function") -> None:
        self.name, self.form = name, form
        spelled = _PREFIX.sub("", name, 1)
        self.op = op = spelled[2:-2] if spelled.endswith("__") else spelled
        self.is_trivial = bool(_TRIVIAL.fullmatch(op)) and not _DRAWS.search(op)
        self.may_draw = bool(_DRAWS.search(op))
        #: What torch's modules call. Their other calls are the release's own affair.
        self.is_layer = op in vars(torch.nn.functional) or bool(_RECURRENT.fullmatch(op))
        self.is_sum = bool(_SUMS.search(op))
        self.is_uninitialised = bool(_UNINITIALISED.fullmatch(op))
        self.fills = bool(_FILLS.fullmatch(op))
        self.is_in_place = op.endswith("_") or bool(_IN_PLACE_OPERATOR.fullmatch(spelled))
        self.has_statistics = bool(_RUNNING_STATISTICS.fullmatch(op))
        self.follows_strides = bool(_FOLLOWS_STRIDES.fullmatch(op))
        self.is_unit = form in ("unit", "compiled")
        #: Whether it can be called again for a second opinion.
        self.is_pure = not (self.is_unit or self.is_in_place or op.startswith("ops."))
        self.is_pure &= name.startswith("torch.") and op not in ("backward", "autograd.grad")
        #: Releases spell an operator `pow` or `__pow__`, and move functions between namespaces.
        self.key = op.rpartition(".")[2]


class Place(NamedTuple):
    site: str  # the program's nearest line
    library: str  # the line of the package that made the call for it, if one did


class Origin(NamedTuple):
    """Where a tensor came from that was not compared when it was made."""

    op: str
    site: str
    library: str
    eps: float
    drew: bool = False
    parted: bool = False  # from a call that the leader did not make


class State(NamedTuple):
    """What a unit leaves behind, besides its result."""

    tensors: dict[str, Tensor]
    settings: dict[str, tuple[dict[str, Any], str]]  # the dict that holds each, and its key there


class PendingCall:
    """One call, from before it is made until its results are compared."""

    drew = False
    state: Callable[[], State] | None = None
    note_result: Callable[[Any], None] | None = None  # so that its backward pass is recorded
    number: int | None = None  # on the leader's count; None if the leader did not make it

    def __init__(
        self, function: Function, func: Any, args: Any, kwargs: Any, place: Place, maker: int
    ) -> None:
        self.function, self.func, self.args, self.kwargs = function, func, args, kwargs
        self.op, self.place, self.maker = function.op, place, maker
        self.inputs = found_in(args, [])
        if kwargs:
            found_in(kwargs, self.inputs)
        self.key: Hashable = ()
        self.versions: list[int] = []
        self.generators: list[torch.Generator] = []
        self.streams: list[bytes] = []  # the generators' states before the call
        self.edges: dict[Any, int] = {}  # where in the graph each input is
        self.first_node = self.last_node = 0  # autograd's numbers for the nodes that it made

    def let_go(self) -> None:
        """Of its tensors, which a hook on its graph would keep alive."""
        self.args, self.kwargs, self.inputs, self.edges = (), {}, [], {}
