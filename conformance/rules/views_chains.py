"""Rules for memory that is shared through several steps."""

from torchconform.spec.operation import Operation
from torchconform.strategies import views_chains

OPERATIONS = [
    Operation(
        "chains",
        views_chains.chains,
        example="""
            x = counting(2, 3)
            copy = x.t().contiguous()
            x.t()[1:].detach().copy_(tensor([7.0, 8.0]))
        """,
        says={
            "values": "Through any chain of views, copies and writes, a write shows in exactly "
            "the tensors that share the written elements."
        },
        docs="tensor_view.html",
        effort=1.5,
    ),
]
