"""The gate's section on public names: which vanished, and whose parameters changed."""

from collections.abc import Iterator
from typing import NamedTuple

from torchconform.base.errors import UserError
from torchconform.base.text import counted, first_few
from torchconform.gate.probing import Failure, attempt, pack, unpack
from torchconform.gate.section import Comparison, change
from torchconform.reports.results import Change, ChangeKind
from torchconform.scripts.definitions import of_worker
from torchconform.scripts.setup import Setup
from torchconform.scripts.writer import about_change, script
from torchconform.spec.bench import Bench

_DOCUMENTED = """
    Tensor Generator amp autograd autograd.forward_ad autograd.functional autograd.graph
    backends.cuda backends.cudnn backends.mkldnn backends.mps compiler cpu cuda cuda.amp distributed
    distributions distributions.constraints distributions.transforms export fft func futures fx
    hub jit library linalg mps multiprocessing nested nn nn.Module nn.attention nn.functional
    nn.init nn.parallel nn.utils nn.utils.parametrizations nn.utils.parametrize nn.utils.prune
    nn.utils.rnn onnx optim optim.Optimizer optim.lr_scheduler optim.swa_utils overrides profiler
    random serialization signal.windows sparse special testing utils.checkpoint utils.data
    utils.dlpack ao.quantization
"""
NAMESPACES = ["torch", *(f"torch.{name}" for name in _DOCUMENTED.split())]

Parameters = dict[str, str] | None
Namespace = dict[str, Parameters]  # by dotted name

_BODY = """\
# A name, a parameter of it or None, and what the old build has for them.
OLD = [
{rows}]

differing = 0
for path, parameter, old in OLD:
    try:
        thing = resolve(path)
        found = (parameters(thing) or {{}}).get(parameter, "absent") if parameter else "present"
    except ImportError:
        found = "absent"
    print(path, parameter or "", "is", found)
    differing += found != old
assert not differing, f"{{differing}} of {{len(OLD)}} differ"
"""


class NameDifference(NamedTuple):
    path: str
    parameter: str | None
    old: str
    new: str

    @property
    def topic(self) -> tuple[ChangeKind, str, str]:
        if self.parameter is None:
            return "regression", "public name", "vanished"
        if self.new in ("absent", "required"):
            return "regression", "parameter", "vanished or became required"
        return "behaviour", "default", "changed"

    def label(self, namespace: str) -> str:
        name = self.path.removeprefix(f"{namespace}.")
        return f"{name}({self.parameter})" if self.parameter else name


class PublicNames:
    name = "public names"

    def measure(self, old: Bench) -> bytes:
        old.worker.discard()  # imports patch torch: those of other sections, and then these
        measured: dict[str, Namespace] = {}
        seen: set[str] = set()
        for namespace in NAMESPACES:
            paths = attempt(old, "names.public", list[str], namespace=namespace)
            found = paths if isinstance(paths, Failure) else look_up(old, paths)
            if isinstance(found, Failure):
                raise UserError(f"the old build's {namespace} could not be listed: {found.text}")
            measured[namespace] = {path: found[path] for path in found if path not in seen}
            seen.update(found)
        old.worker.discard()
        return pack(measured)

    def compare(self, measured: bytes, new: Bench, old: Bench | None) -> Comparison:
        new.worker.discard()
        comparison = Comparison()
        for namespace, before in unpack(measured, dict[str, Namespace]).items():
            after = look_up(new, list(before))
            if isinstance(after, Failure):
                comparison.incomplete.append(
                    f"the new build's {namespace} could not be listed: {after.text}"
                )
                continue
            groups: dict[tuple[ChangeKind, str, str], list[NameDifference]] = {}
            for difference in differences(before, after):
                groups.setdefault(difference.topic, []).append(difference)
            comparison.changes += [
                _change(namespace, group, new.setup) for group in groups.values()
            ]
        new.worker.discard()
        return comparison


def look_up(bench: Bench, paths: list[str]) -> Namespace | Failure:
    return attempt(bench, "names.look_up", Namespace, paths=paths)


def differences(before: Namespace, after: Namespace) -> Iterator[NameDifference]:
    for path, old in before.items():
        if path not in after:
            yield NameDifference(path, None, "present", "absent")
        elif old is not None and (new := after[path]) is not None:
            for name, default in old.items():
                if name.startswith(("_", "*")) or name in ("self", "cls"):
                    continue
                now = new.get(name, default if "**" in new else "absent")  # it may pass that way
                is_plain_change = default not in ("", "required") and now != ""
                if now != default and (now in ("absent", "required") or is_plain_change):
                    yield NameDifference(path, name, default, now)


def _change(namespace: str, group: list[NameDifference], setup: Setup) -> Change:
    kind, noun, verb = group[0].topic
    labelled = {each.label(namespace): each for each in group}
    message = f"{counted(len(group), noun)} {verb}: {first_few(labelled, 4)}"
    old = first_few((f"{label}: {each.old or 'optional'}" for label, each in labelled.items()), 12)
    new = first_few((f"{label}: {each.new}" for label, each in labelled.items()), 12)
    return change(
        namespace,
        kind,
        ("names", sorted(map(tuple, group))),
        message=message,
        call="\n".join(each.label("") for each in group),
        old=old,
        new=new,
        cases=len(group),
        script=reproducer(group, f"{namespace}: {message}", old, new, setup),
    )


def reproducer(group: list[NameDifference], message: str, old: str, new: str, setup: Setup) -> str:
    body = _BODY.format(rows="".join(f"    {each[:3]!r},\n" for each in group))
    return script(about_change(message, old, new), body, setup, of_worker("names"))
