"""Puts first the changes that ordinary programs meet."""

from torchconform.reports.results import Change
from torchconform.reports.upgrade import URGENCY

#: What nearly every training script uses, the commonest first.
_EVERYDAY = """
    load torch.optim.lr_scheduler torch.optim dropout torch.nn torch.nn.functional torch
    torch.Tensor linear cross_entropy scaled_dot_product_attention conv2d layer_norm batch_norm
    embedding softmax matmul relu gelu add mul div sum mean cat to clamp randn rand randint
    randperm DataLoader torch.utils.data torch.amp torch.cuda torch.jit torch.onnx torch.distributed
""".split()  # noqa: SIM905
_USUAL_DTYPES = ("float32", "int64", "bfloat16", "float16", "bool", "float64")


def rank(change: Change) -> tuple[object, ...]:
    use = _EVERYDAY.index(change.op) if change.op in _EVERYDAY else len(_EVERYDAY)
    dtypes = (_USUAL_DTYPES.index(x) if x in _USUAL_DTYPES else 9 for x in change.ordinary_dtypes)
    urgency = URGENCY.index(change.demands)
    reach = not change.ordinary, use, min(dtypes, default=0), -change.cases
    return not change.sites, urgency, *reach, change.id
