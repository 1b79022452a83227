"""Trading channels for pixels."""

from torchconform.reference.core.outcomes import require
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.tensor import Tensor, new


@models("F.pixel_shuffle torch.pixel_shuffle")
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    batch, (channels, height, width) = _split(input, r := upscale_factor)
    require(not channels % r**2, "rejects-indivisible")
    cells = input.values.reshape(-1 if input.numel() else 0, r, r, height, width)
    shape = (*batch, channels // r**2, height * r, width * r)
    return new(cells.transpose(0, 3, 1, 4, 2).reshape(shape), input.dtype)


@models("F.pixel_unshuffle torch.pixel_unshuffle")
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    batch, (channels, height, width) = _split(input, r := downscale_factor)
    require(not (height % r or width % r), "rejects-indivisible")
    cells = input.values.reshape(-1 if input.numel() else 0, height // r, r, width // r, r)
    shape = (*batch, channels * r**2, height // r, width // r)
    return new(cells.transpose(0, 2, 4, 1, 3).reshape(shape), input.dtype)


def _split(input: Tensor, factor: int) -> tuple[Shape, Shape]:
    require(input.ndim >= 3, "rejects-rank")
    require(factor > 0, "rejects-non-positive")
    return input.shape[:-3], input.shape[-3:]
