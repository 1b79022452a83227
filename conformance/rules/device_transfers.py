"""Rules for pinned memory and transfers."""

from torchconform.spec.operation import Operation
from torchconform.strategies import device_transfers

_PINNED = "counting(2, 3, place='cpu').pin_memory()"

OPERATIONS = [
    Operation(
        "pin_memory",
        device_transfers.pin_memory,
        example=_PINNED,
        says={"values": "The result has the input's values."},
        rejects={"off-host": ("A tensor on the device is refused.", "counting(2).pin_memory()")},
        sharing=("returns-self-or-copy", "A pinned tensor is returned itself, any other copied."),
        devices=["accelerator"],
        effort=0.25,
    ),
    Operation(
        "is_pinned",
        device_transfers.is_pinned,
        example=f"{_PINNED}.is_pinned()",
        says={"values": "What pin_memory gives is pinned, and so are its views, but no copy."},
        sharing=None,
        devices=["accelerator"],
        effort=0.25,
    ),
    Operation(
        "transfers",
        device_transfers.transfers,
        example=f"{_PINNED}.to(device, non_blocking=True).to('cpu', non_blocking=True)",
        says={
            "values": "Once the device has been waited for, a transfer in either direction has "
            "made a copy with the source's values, pinned or not and blocking or not."
        },
        docs="notes/cuda.html#use-pinned-memory-buffers",
        devices=["accelerator"],
    ),
]
