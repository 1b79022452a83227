"""Rules for connectionist temporal classification."""

from torchconform.reference.core import dtypes
from torchconform.rules.loss import REDUCTION
from torchconform.spec.operation import Operation
from torchconform.strategies import loss_ctc

_CALL = "F.ctc_loss(tensor([[[-1.0, -0.5]], [[-2.0, -0.25]]]), tensor([[{}]]), {}, [1]{})".format

OPERATIONS = [
    Operation(
        "ctc_loss",
        loss_ctc.ctc_loss,
        example=_CALL(1, [2], ""),
        says={
            "values": "A sample's loss is minus the logarithm of the summed probabilities of all "
            "alignments of its frames with its target. Where there is none it is infinite, or 0 "
            "with zero_infinity. The mean first divides each loss by its target's length.",
            "shape": "The result is 0-dim. Without reduction a batch has one loss for each sample.",
        },
        rejects={
            "blank": ("A blank that is no class is refused.", _CALL(1, [2], ", blank=2")),
            "lengths": (
                "Lengths that do not fit the batch, the frames or the targets are refused.",
                _CALL(1, [3], ""),
            ),
            "negative-length": ("A negative length is refused.", _CALL(1, [-1], "")),
            "out-of-range": ("A label that is no class is refused.", _CALL(2, [1], "")),
            "reduction": (REDUCTION, _CALL(1, [2], ", reduction='max'")),
        },
        dtypes=(dtypes.float32, dtypes.float64),
        gradient=True,
        docs="generated/torch.nn.CTCLoss.html",
        effort=0.6,
    )
]
