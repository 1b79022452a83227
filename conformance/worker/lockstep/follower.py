"""The new build's side: compares what each call gives with the leader's, and then takes that."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch import Tensor

from torchconform.worker import rounding
from torchconform.worker.lockstep import generators, gradients, tensors
from torchconform.worker.lockstep.calls import Origin, PendingCall, State
from torchconform.worker.lockstep.comparing import Comparer, Subject, misfit, read_if_different
from torchconform.worker.lockstep.findings import Findings
from torchconform.worker.lockstep.gradients import Exits
from torchconform.worker.lockstep.judging import Rerun, mapped
from torchconform.worker.lockstep.lanes import Lane
from torchconform.worker.lockstep.matching import BY_PROGRAM, BY_TORCH, NOBODY
from torchconform.worker.lockstep.side import Side, eps_of, plain_value
from torchconform.worker.lockstep.tape import Ended, Source
from torchconform.worker.lockstep.tensors import Outline, found_in, in_plain_form, owners_of
from torchconform.worker.program.watch import Watch

_MOST_HELD = 2**20  # bytes of a call's inputs, kept until its backward pass for a rerun
_SETTINGS_EPS = 2.0**-30  # schedules are computed in float64, by formulas that change


class Follower(Side):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        self._findings = Findings(watch)
        self._comparer = Comparer(self._findings)
        self._narrowest = 0.0  # eps of any call so far
        self._other_strides = False
        self._last_node = 0  # of the latest call that was compared
        self._misled: set[int] = set()  # nodes that get a gradient which is known to differ

    def before(self, lane: Lane, call: PendingCall) -> None:
        self.read_streams(call)
        is_incidental = call.maker == BY_TORCH and not call.function.is_layer
        if record := lane.find(call.key, call.maker, BY_PROGRAM if is_incidental else NOBODY):
            call.number, arrivals, streams = record.body
            for position, entry, origin in arrivals:
                if entry:
                    self._arrive(lane, call, position, Outline(*entry), origin, record.source)
            if streams != call.streams and len(streams) == len(call.streams):
                if self.last_draw:
                    self._findings.add(lane, self.last_draw, "stream")
                generators.restore(call.generators, streams)
                call.streams = streams
            if streams:
                self.last_draw = None
        self.prepare(call)

    def _arrive(
        self,
        lane: Lane,
        call: PendingCall,
        position: int,
        old: Outline,
        theirs: Any,
        source: Source,
    ) -> None:
        """An input that no compared call made. Whoever made it is blamed, if that is known."""
        tensor = call.inputs[position]
        origin = self.origins.get(tensor) or (theirs and Origin(*theirs))
        is_excused = call.function.fills and not position
        subject = Subject(
            origin or Origin(call.op, *call.place, self._narrowest),
            "values" if origin else "input",
            call,
            is_chain=True,
        )
        self.origins.pop(tensor)
        if is_excused or (call.maker == BY_TORCH and misfit(in_plain_form(tensor), old)):
            self._take(lane, None, tensor, old, source)
        elif self._take(lane, subject, tensor, old, source) and tensor.grad_fn:
            # Its gradient will differ as well, and nothing takes that over on its way down.
            self._misled.update(gradients.nodes_before(tensor, self._last_node))
            self._findings.adrift = True

    def _take(
        self,
        lane: Lane,
        subject: Subject | None,
        tensor: Tensor,
        old: Outline,
        source: Source,
        is_own: bool | None = None,
    ) -> bool:
        """Gives `tensor` old's values, and says whether its own were beyond rounding.

        Without a `subject` nobody is blamed. `is_own` says whether its memory may be written to.
        """
        plain = in_plain_form(tensor)
        if problem := misfit(plain, old):
            source.skip(old.size)
            if subject:
                self._differ(lane, subject.origin, *problem, is_stray=subject.aspect == "input")
            return True
        assert plain is not None
        pair = read_if_different(source, plain, old) if old.size else None
        if pair is None:
            return False
        differs = subject is not None and self._comparer.is_beyond_rounding(lane, subject, *pair)
        if is_own or (is_own is None and plain.untyped_storage().resizable()):
            tensors.overwrite(plain, pair[0])
        else:
            tensors.rebind(plain, pair[0])
        return differs

    def _differ(
        self, lane: Lane, origin: Origin, aspect: str, old: str, new: str, *, is_stray: bool = False
    ) -> None:
        self._findings.add(lane, origin, aspect, is_stray, old=old, new=new)
        self._findings.adrift = True

    def raised(self, lane: Lane, call: PendingCall, error: Exception) -> None:
        record = None if call.number is None else lane.find((call.number,))
        names = [kind.__name__ for kind in type(error).__mro__]
        old = record and (record.body if type(record.body) is str else "")
        # Activation checkpointing ends a recomputation with an exception of its own.
        if old is not None and old not in names and "_" not in (old[:1], names[0][0]):
            new = f"{names[0]}: {error}"
            self._differ(lane, Origin(call.op, *call.place, 0), "outcome", old, new)

    def after(self, lane: Lane, call: PendingCall, result: Any) -> Any:
        results = found_in((result,), [])
        streams = generators.states_of(call.generators) if call.generators else []
        call.drew = streams != call.streams
        origin = Origin(
            call.op, *call.place, eps_of(call, results[:2] + call.inputs[:4]), call.drew
        )
        self._narrowest = max(self._narrowest, origin.eps)
        record = None if call.number is None else lane.find((call.number,))
        if record is None:
            made = results + [call.inputs[k] for k in self.written(call)]
            self.note_uncompared(made, call.inputs, origin._replace(parted=call.maker != BY_TORCH))
            return result
        if type(record.body) is str:
            if record.body[0] != "_":
                self._differ(lane, origin, "outcome", record.body, "")
            return result
        lane.compared += 1
        self._last_node = call.last_node = gradients.next_node()
        written, entries, owners, left, settings, value, keys, drawn, exits = record.body
        origin = origin._replace(drew=True) if drawn else origin
        subject = self._subject(call, origin)
        differs = self._of_writes(lane, subject, written, record.source)
        result, other = self._of_results(lane, subject, result, entries, owners, record.source)
        differs |= other
        if call.state:
            self._of_state(lane, subject, call.state(), left, settings, record.source)
        if call.generators and streams != (drawn := drawn or call.streams):
            if not differs:
                self._findings.add(lane, origin, "stream")
            generators.restore(call.generators, drawn)
        if origin.drew:
            self._note_seeding(lane, call)
        if keys and type(result) is dict and (gone := [k for k in keys if k not in result]):
            self._findings.add(lane, origin, "keys", old=", ".join(map(repr, gone)))
        if exits is not None:
            self._hook(lane, subject, found_in((result,), []), exits, differs)
        self._findings.adrift |= differs and call.function.is_unit
        if value is None or value == (ours := plain_value(result)) or type(ours) is not type(value):
            return result
        if _is_apart(value, ours, rounding.unchecked(origin.eps) * origin.eps):
            self._findings.add(
                lane, subject.origin, "parted" if subject.origin.parted else "values"
            )
        return value

    def _subject(self, call: PendingCall, origin: Origin) -> Subject:
        """An input that the leader did not send is suspect before the call itself."""
        for tensor in call.inputs:
            if earlier := self.origins.get(tensor):
                blamed = earlier._replace(eps=max(earlier.eps, origin.eps))
                return Subject(blamed, "values", call, is_chain=True)
        return Subject(origin, "values", call, is_chain=call.function.is_unit)

    def _note_seeding(self, lane: Lane, call: PendingCall) -> None:
        if not lane.is_helper and call.generators[0].initial_seed() != self.watch.seeds.ours:
            self.watch.say_once(seeded=True)

    def _of_writes(self, lane: Lane, subject: Subject, written: Any, source: Source) -> bool:
        call, differs = subject.call, False
        ours, function = self.written(call), subject.call.function
        if set(ours) - {k for k, _ in written} and not function.is_in_place:
            self._differ(lane, subject.origin, "write", "", "")
        blamed = None if function.is_uninitialised else subject
        for position, entry in written:
            if entry:
                part = self.part_written(call, position)
                differs |= self._take(lane, blamed, part, Outline(*entry), source, True)
                self.origins.pop(call.inputs[position])
        return differs

    def _of_results(
        self, lane: Lane, subject: Subject, result: Any, entries: Any, owners: Any, source: Source
    ) -> tuple[Any, bool]:
        call, results, differs = subject.call, found_in((result,), []), False
        function = call.function
        if len(results) != len(entries):
            source.skip(sum(Outline(*entry).size for entry in entries if entry))
            if call.maker != BY_TORCH and not call.state:
                counts = (f"{len(each)} tensors" for each in (entries, results))
                self._differ(lane, subject.origin, "type", *counts)
            return result, True
        ours = owners_of(results, call.inputs)
        for k, (tensor, entry) in enumerate(zip(results, entries)):
            if entry is None:
                continue
            old, is_view = Outline(*entry), ours[k] >= 0
            if is_view != (owners[k] >= 0) and 0 not in old.shape:
                if not (function.follows_strides and self._other_strides):
                    sides = ("shares", "copies")[:: -1 if is_view else 1]
                    self._findings.add(lane, subject.origin, "sharing", old=sides[0], new=sides[1])
                if is_view:  # later writes must stay apart, as they do on old
                    result = _with_copy_of(tensor, result)
                    tensor = found_in((result,), [])[k]
                    is_view = tensor is results[k]
            if old.requires_grad != tensor.requires_grad and tensors.memory_of(tensor):
                sides = str(old.requires_grad), str(tensor.requires_grad)
                self._differ(lane, subject.origin, "requires_grad", *sides)
            blamed = None if function.is_uninitialised else subject
            if blamed and function.is_pure and not subject.is_chain and not self.written(call):
                rerun = Rerun(call.func, call.args, call.kwargs, k, None, function.is_sum)
                blamed = subject._replace(rerun=rerun)
            is_own = False if is_view else None
            differs |= self._take(lane, blamed, tensor, old, source, is_own)
            if tensors.memory_of(tensor) and tensor.stride() != old.strides:
                self._other_strides = True
            if subject.is_chain and not old.size and is_view:  # it is as doubtful as its base
                self.origins.set(tensor, subject.origin)
        return result, differs

    def _of_state(
        self, lane: Lane, subject: Subject, state: State, left: Any, settings: Any, source: Source
    ) -> None:
        """Only what both have counts: releases add and drop private entries."""
        for name, entry in left:
            tensor = state.tensors.get(name)
            if entry and tensor is None:
                source.skip(Outline(*entry).size)
            elif entry and tensor is not None:
                blamed = subject._replace(aspect="state", part=name.partition(" ")[0])
                self._take(lane, blamed, tensor, Outline(*entry), source, True)
                self.origins.pop(tensor)
        for name, old in settings.items():
            if name in state.settings:
                holder, key = state.settings[name]
                if _is_apart(old, holder[key], _SETTINGS_EPS):
                    size = _relative(old, holder[key])
                    self._findings.add(lane, subject.origin, "setting", part=key, size=size)
                holder[key] = old

    def _hook(
        self, lane: Lane, subject: Subject, results: list[Tensor], exits: Any, differs: bool
    ) -> None:
        """If the result differed, so will the gradient: that is only taken over."""
        call, ours = subject.call, Exits(subject.call, results)
        if sorted(ours.counts) != exits and not (
            differs or self._findings.adrift or call.function.is_unit
        ):
            self._differ(lane, subject.origin, "graph", str(len(exits)), str(len(ours.counts)))
        held = None
        if call.function.is_pure and not (call.drew or differs or self.written(call)):
            size = sum(x.nbytes for x in call.inputs if not x.is_leaf and tensors.memory_of(x))
            if size <= _MOST_HELD or call.key in self._comparer.doubted:
                held = mapped((call.args, call.kwargs), _detached)
        call.let_go()
        blamed = None if differs else subject._replace(aspect="gradient")
        ours.hook(functools.partial(self._take_gradient, call, blamed, held))

    def _take_gradient(
        self,
        call: PendingCall,
        subject: Subject | None,
        held: Any,
        position: int,
        new: Tensor,
        above: Any,
    ) -> Tensor | None:
        lane = self.watch.lanes.current()
        try:
            record = None if lane.is_lost else lane.find((call.number, position), in_order=False)
            if record is None or not record.body or misfit(new, old := Outline(*record.body)):
                return None
            pair = read_if_different(record.source, new, old)
        except Ended:
            lane.is_lost = True
            return None
        if pair and subject and self._misled.isdisjoint(range(call.first_node, call.last_node)):
            rerun = held and Rerun(
                call.func, held[0], held[1], position, above, call.function.is_sum
            )
            subject = subject._replace(rerun=rerun, terms=functools.partial(_terms, new, above))
            with torch.no_grad():
                self._comparer.is_beyond_rounding(lane, subject, *pair)
        return pair and pair[0]


def _with_copy_of(shared: Tensor, result: Any) -> Any:
    return mapped(result, lambda tensor: tensor.clone() if tensor is shared else tensor)


def _detached(tensor: Tensor) -> Tensor:
    return tensor.detach().requires_grad_(tensor.requires_grad)


def _terms(gradient: Tensor, upstream: dict[int, Tensor]) -> float:
    """A gradient is a sum over those of the results, which may cancel."""
    sizes = (
        each.abs().max().item() * math.sqrt(max(each.numel() / gradient.numel(), 1))
        for each in upstream.values()
        if tensors.memory_of(each) and each.numel()
    )
    return max(filter(math.isfinite, sizes), default=0.0)


def _relative(old: Any, new: Any) -> float:
    if isinstance(old, (tuple, list)):
        return max(map(_relative, old, new), default=0.0)
    if old == new or (old != old and new != new):
        return 0.0
    size = abs(new - old) / abs(old or new)
    return size if math.isfinite(size) else 1.0


def _is_apart(old: Any, new: Any, allowed: float) -> bool:
    return _relative(old, new) > (0 if type(old) in (bool, int) else allowed)
