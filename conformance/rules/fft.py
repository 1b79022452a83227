"""Rules for discrete Fourier transforms."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import fft

_REAL = (dtypes.float32, dtypes.float64)
#: Integers and bool are cast first, so a few stand for all. Half precision gives complex32.
_CAST = (dtypes.int64, dtypes.uint8, dtypes.bool_)
_KINDS = {
    "fft": ("the discrete Fourier transform", "the signal's size"),
    "ifft": ("the inverse discrete Fourier transform", "the signal's size"),
    "rfft": (
        "the discrete Fourier transform, without the last dim's negative frequencies,",
        "the signal's size, but the last n // 2 + 1",
    ),
    "irfft": (
        "the real inverse transform, as of half a Hermitian spectrum,",
        "the signal's size, which for the last is 2 * (size - 1) by default",
    ),
}
_DIMS = {"": "the last dim", "2": "the last two dims", "n": "every dim, or the last len(s)"}


def _transform(kind: str, form: str) -> Operation:
    name, (what, sizes) = f"fft.{kind}{form}", _KINDS[kind]

    def calling(arguments: str, input: str = "counting(2, 3)") -> str:
        return f"torch.{name}({input}, {arguments})"

    rejects: dict[str, str | tuple[str, str]] = {
        "bad-dim": calling("dim=(0, 2)" if form else "dim=2"),
        "size": ("A signal without points is refused.", calling("(2, 0)" if form else "0")),
        "norm": ("An unknown norm is refused.", calling("norm='unit'")),
    }
    if form:
        rejects["repeated-dim"] = calling("dim=(1, 1)")
        rejects["lengths"] = ("s and dim of unequal lengths are refused.", calling("(2,), (0, 1)"))
    if kind == "rfft":
        rejects["complex"] = ("A complex input is refused.", calling("None", "tensor([[1j, 2]])"))
    usual = _REAL if kind == "rfft" else dtypes.COMPLEX
    return Operation(
        name,
        fft.transform,
        example=calling("norm='ortho'"),
        says={
            "values": f"The result is {what} of the input along dim, by default {_DIMS[form]}. The "
            "input is first trimmed or padded with zeros, and the result is scaled as norm says.",
            "shape": f"Each transformed dim has {sizes}. The other sizes stay.",
            "dtype": f"The result is {'real' if kind == 'irfft' else 'complex'}, in the input's "
            "precision; in single precision for integers and bool.",
        },
        rejects=rejects,
        dtypes=(*usual, *_REAL, *usual, *_CAST),
        out=True,
        gradient=True,
        effort=0.3 if form == "2" else 0.45,
    )


OPERATIONS = [_transform(kind, form) for kind in _KINDS for form in _DIMS]
