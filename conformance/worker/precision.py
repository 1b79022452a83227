"""CUDA's shortcuts that trade the documented precision for speed.

The worker switches them off, and so does a reproducer, or it would run other kernels.
"""

SHORTCUTS = (  # under torch.backends
    "cuda.matmul.allow_tf32",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cudnn.allow_tf32",
    "cudnn.benchmark",
)
