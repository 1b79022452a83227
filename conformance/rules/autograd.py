"""Rules for the backward pass."""

from torchconform.operation import Operation

OPERATIONS = [
    Operation(
        "backward",
        None,
        example="counting(1, requires_grad=True).backward()",
        says={"values": "backward returns None."},
        rejects={
            "untracked": ("A tensor that requires no grad is refused.", "counting(1).backward()"),
            "non-scalar": (
                "Without a gradient, a tensor of several elements is refused.",
                "counting(2, requires_grad=True).backward()",
            ),
            "mismatch": (
                "A gradient of another shape than the tensor's is refused.",
                "counting(2, requires_grad=True).backward(counting(3))",
            ),
        },
        sharing=None,
        gradient=True,
    ),
]
