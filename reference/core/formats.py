"""Torch's memory formats, and the one layout that is modelled."""

from torchconform.reference.core.case import Constant

STRIDED = Constant("torch.strided")
PRESERVE = Constant("torch.preserve_format")
CONTIGUOUS = Constant("torch.contiguous_format")
#: By the rank that each is for.
CHANNELS_LAST = {4: Constant("torch.channels_last"), 5: Constant("torch.channels_last_3d")}
