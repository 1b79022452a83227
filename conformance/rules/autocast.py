"""The rule for autocast's cache of weights. Each operation has a rule `autocast` of its own."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import autocast

OPERATIONS = [
    Operation(
        "autocast",
        autocast.weight_cache,
        example="""
            x = counting(2, 3); w = counting(2, 3, requires_grad=True)
            with Autocast(torch.bfloat16):
                a = F.linear(x, w)
                b = F.linear(x, w)
            torch.autograd.backward([a, b], [counting(2, 2), counting(2, 2)])
        """,
        says={
            "values": "Each use of a weight in an autocast region is what it would be as the only "
            "one, with or without the cache, no_grad or a nested region. The weight's gradient "
            "adds up those uses, in its own dtype."
        },
        dtypes=[dtypes.float32],
        devices=["cpu", "cuda"],
        docs="amp.html",
        effort=0.2,
    )
]
