"""Rules for determinants."""

from torchconform.reference.core.conditioning import SUPPORTED
from torchconform.rules.linalg_solve import MATRIX, STABLE, refusals
from torchconform.spec.operation import Operation
from torchconform.strategies import linalg_det

OPERATIONS = [
    Operation(
        "linalg.det",
        linalg_det.det,
        example=f"torch.linalg.det({MATRIX})",
        says={
            "values": f"The result is the determinant, which is 1 for no rows. {STABLE}",
            "shape": "The result has the shape of the batch.",
            "gradient": "The gradient holds the cofactors, of a singular matrix too.",
        },
        rejects=refusals("torch.linalg.det({})"),
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.4,
    ),
    Operation(
        "linalg.slogdet",
        linalg_det.slogdet,
        example=f"torch.linalg.slogdet({MATRIX})",
        says={
            "values": "The results are the determinant's sign and the logarithm of its modulus, "
            "even where it overflows. A row or a column of zeros gives 0 and -inf.",
            "shape": "Both results have the shape of the batch.",
            "dtype": "The sign has the input's dtype, and the logarithm its real counterpart.",
        },
        rejects=refusals("torch.linalg.slogdet({})"),
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.3,
    ),
]
