"""Known divergences in recurrent layers."""

from types import SimpleNamespace

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import DType
from torchconform.reference.recurrent import Recurrent
from torchconform.spec.divergence import Divergence
from torchconform.spec.modules import recurrent
from torchconform.spec.symptoms import CRASH, garbage, raises

_ISSUES = "https://github.com/pytorch/pytorch/issues"
_NO_PRIMITIVE = raises("could not create a primitive descriptor")


def _goes_to_onednn(call: SimpleNamespace, dtype: DType) -> bool:
    is_ragged = len(set(call.options.get("lengths") or ())) > 1
    return call.input.dtype is dtype and not (is_ragged or call.options.get("proj_size"))


def _is_packed_with_wrong_state(call: SimpleNamespace) -> bool:
    if not (call.hx and (lengths := call.options.get("lengths"))):
        return False
    right = Recurrent(4, **call.options).state_shapes(len(lengths))
    return [each.shape for each in call.hx] != right


def _under_autocast(dtype: DType, releases: str = "") -> Divergence:
    return Divergence(
        f"lstm-autocast-needs-{dtype.name}-instructions",
        f"Under autocast, an LSTM hands a float32 input to oneDNN in {dtype.name}, and fails where "
        "oneDNN has no kernel for that.",
        rules=["LSTM.autocast"],
        when=lambda call, _: _goes_to_onednn(call, dtype),
        symptoms=[_NO_PRIMITIVE],
        reproducer=f"with Autocast({dtype}): {recurrent('LSTM', 'ones(2, 1, 1)')}",
        ordinary=True,
        releases=releases,
        devices=["cpu"],
        cpus="AVX2",
    )


DIVERGENCES = [
    Divergence(
        "lstm-bfloat16-needs-avx512",
        "A bfloat16 LSTM is handed to oneDNN, and fails where that has no bfloat16 kernel.",
        rules=["LSTM.accepts-valid"],
        when=lambda call, _: _goes_to_onednn(call, dtypes.bfloat16) and not call.as_written.context,
        symptoms=[_NO_PRIMITIVE],
        reproducer=recurrent("LSTM", "ones(2, 1, 1, dtype=torch.bfloat16)", dtype="bfloat16"),
        ordinary=True,
        releases="<2.5",
        devices=["cpu"],
        cpus="AVX2",
        upstream=f"{_ISSUES}/88136",
    ),
    _under_autocast(dtypes.bfloat16),
    _under_autocast(dtypes.float16, ">=2.3"),
    Divergence(
        "lstm-takes-any-input-size",
        "Without first states, an LSTM does not check its input's size, and oneDNN misreads the "
        "weights.",
        rules=["LSTM.rejects-input-size"],
        when=lambda call, _: call.hx is None and _goes_to_onednn(call, call.input.dtype),
        symptoms=[garbage(kind="accepts-invalid")],
        reproducer=recurrent("LSTM", "ones(1, 1, 2)"),
        releases="<2.3",
        devices=["cpu"],
    ),
    Divergence(
        "lstm-packed-takes-any-input-size",
        "An LSTM does not check the size of a packed sequence's features, and oneDNN misreads the "
        "weights.",
        rules=["LSTM.rejects-input-size"],
        when=lambda call, _: (
            call.options.get("lengths") and _goes_to_onednn(call, call.input.dtype)
        ),
        symptoms=[garbage(kind="accepts-invalid")],
        reproducer=recurrent("LSTM", "ones(1, 1, 2)", "lengths=[1]"),
        releases=">=2.12",
        devices=["cpu"],
    ),
    Divergence(
        "lstm-packed-takes-any-state",
        "Beside a packed sequence, an LSTM does not check the shapes of its first states. It "
        "gives a result, or crashes.",
        rules=["LSTM.rejects-state-shape"],
        when=lambda call, _: _is_packed_with_wrong_state(call),
        symptoms=[garbage(kind="accepts-invalid"), CRASH],
        reproducer=recurrent(
            "LSTM", "ones(2, 1, 1), (ones(1, 2, 2), ones(1, 2, 2))", "lengths=[2]"
        ),
        corrupts=True,
    ),
]
