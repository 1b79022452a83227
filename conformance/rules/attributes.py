"""Rules for what a tensor says of itself."""

from functools import partial

from torchconform.spec.operation import Operation
from torchconform.strategies import attributes

_query = partial(Operation, sharing=None, effort=0.3)


OPERATIONS = [
    _query(
        "shape",
        attributes.query,
        example="counting(2, 3).shape",
        says={"values": "shape is a tuple of the sizes."},
    ),
    _query(
        "size",
        attributes.size,
        example="counting(2, 3).size(-1)",
        says={"values": "size gives a tuple of the sizes, or one dim's. len gives the first."},
        rejects={"bad-dim": "counting(2, 3).size(2)"},
    ),
    _query(
        "Size",
        attributes.as_size,
        example="torch.Size([2, 3])",
        says={"values": "A Size is a tuple of the integers that it was made from."},
        rejects={"non-integer": ("An item that is no integer is refused.", "torch.Size([1.5])")},
        docs="size.html",
    ),
    _query(
        "dim",
        attributes.query,
        example="counting(2, 3).dim()",
        says={"values": "dim is the number of sizes."},
    ),
    _query(
        "numel",
        attributes.numel,
        example="torch.numel(counting(2, 3))",
        says={"values": "numel is the product of the sizes."},
    ),
    _query(
        "dtype",
        attributes.query,
        example="counting(2).dtype",
        says={"values": "dtype names the elements' type, and element_size gives its bytes."},
        docs="tensor_attributes.html#torch-dtype",
    ),
    _query(
        "device",
        attributes.query,
        example="counting(2).device",
        says={"values": "device is where the tensor's storage lies."},
    ),
    _query(
        "stride",
        attributes.stride,
        example="counting(2, 3).stride()",
        says={"values": "A dim's stride is the step between its elements, counted in elements."},
        rejects={"bad-dim": "counting(2, 3).stride(2)"},
    ),
    _query(
        "storage_offset",
        attributes.query,
        example="counting(2, offset=3).storage_offset()",
        says={"values": "The offset counts the storage's elements before the tensor's first."},
    ),
    _query(
        "is_contiguous",
        attributes.is_contiguous,
        example="counting(2, 3, strides=(1, 2)).is_contiguous()",
        says={
            "values": "A tensor is contiguous when its elements lie without gaps in the memory "
            "format's order. Strides on dims of size 1 do not count."
        },
        effort=1.0,
    ),
    _query(
        "storage",
        attributes.storage,
        example="counting(2, 3, offset=1).t().untyped_storage().nbytes()",
        says={"values": "A tensor and its views have one storage: all its cells, in memory order."},
        docs="storage.html",
    ),
    Operation(
        "torch_device",
        attributes.torch_device,
        example="torch.device('meta', 1)",
        says={
            "values": "A device is a type and an optional index, given apart or as 'type:index'."
        },
        rejects={
            "malformed": (
                "An unknown type, and an index that is negative, no number or given twice, are "
                "refused.",
                "torch.device('gpu')",
            )
        },
        sharing=None,
        docs="tensor_attributes.html#torch-device",
        effort=0.1,
    ),
]
