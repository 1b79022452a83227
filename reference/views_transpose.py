"""Views with dims in another order."""

from torchconform.reference.core.outcomes import may_refuse_if, require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Sizes, sizes_of, wrap_dim, wrap_dims
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.views_reshape import take_layout, with_dims


@models("torch.permute Tensor.permute")
def permute(input: Tensor, *listed: Sizes, dims: Sizes = ()) -> Tensor:
    order = sizes_of(listed or [dims])
    require(len(order) == input.ndim, "rejects-mismatch")
    return with_dims(input, wrap_dims(order, input.ndim))


@models(
    "torch.transpose Tensor.transpose torch.swapaxes Tensor.swapaxes torch.swapdims Tensor.swapdims"
)
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    a, b = wrap_dim(dim0, input.ndim), wrap_dim(dim1, input.ndim)
    return with_dims(input, [{a: b, b: a}.get(dim, dim) for dim in range(input.ndim)])


@models("torch.t Tensor.t")
def t(input: Tensor) -> Tensor:
    require(input.ndim <= 2, "rejects-rank")
    return transpose(input, 0, -1)


@models("attribute.T", op="t")
def reversed_dims(input: Tensor) -> Tensor:
    may_refuse_if(input.ndim != 2)  # deprecated, and announced to become an error
    return with_dims(input, range(input.ndim)[::-1])


@models("Tensor.transpose_ Tensor.swapaxes_ Tensor.swapdims_", op="transpose", mutates=True)
def transpose_(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return take_layout(input, transpose(input, dim0, dim1))


@models("Tensor.t_", op="t", mutates=True)
def t_(input: Tensor) -> Tensor:
    return take_layout(input, t(input))


@models("torch.movedim Tensor.movedim torch.moveaxis Tensor.moveaxis")
def movedim(input: Tensor, source: Sizes, destination: Sizes) -> Tensor:
    sources, destinations = wrap_dims(source, input.ndim), wrap_dims(destination, input.ndim)
    require(len(sources) == len(destinations), "rejects-mismatch")
    moved = dict(zip(destinations, sources))
    others = (dim for dim in range(input.ndim) if dim not in sources)
    return permute(input, [moved[d] if d in moved else next(others) for d in range(input.ndim)])
