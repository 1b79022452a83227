"""What the model can say of a call other than "this result"."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Refused(Exception):
    """The call must raise. `rule` is the rule's id without its operation: "rejects-mismatch"."""

    def __init__(self, rule: str) -> None:
        super().__init__(rule)
        self.rule = rule


class Unspecified(Exception):
    """The docs promise nothing of the call, so only a crash counts."""


@dataclass
class Terms:
    """The terms on which one call is modelled."""

    device: str = "cpu"  # the type of the device under test
    rounding: bool = True  # off for the float64 model that derivatives are taken of
    order: int = 1  # of the derivatives that are taken of it
    sums_in_half: bool = False  # on to model a kernel that does not accumulate in float32
    waived: str = ""  # a rule of refusal, to model a kernel that does not check it
    refusal_allowed: bool = False
    backward_roundings: float = 0.0  # of each term of a gradient, beyond the usual few
    stream: tuple[Any, ...] = ()  # the random seed, and the draws that were made since
    drawn: dict[tuple[Any, ...], Any] = field(default_factory=dict)  # results, by their `stream`
    is_autocast: bool = False  # whether a step has run under autocast
    cast_to: set[Any] = field(default_factory=set)  # the dtypes that such steps have run in
    given: Any = None  # the values that torch gave for a random call that is differentiated
    held: list[Any] = field(default_factory=list)  # see `held`
    holds: int = 0


_terms: ContextVar[Terms] = ContextVar("terms")


def terms() -> Terms:
    return _terms.get(None) or Terms()


@contextmanager
def under(new: Terms) -> Iterator[Terms]:
    token = _terms.set(new)
    try:
        yield new
    finally:
        _terms.reset(token)


def held(values: T) -> T:
    """These values as a constant to autograd: they stay put while a derivative moves the leaves."""
    now = terms()
    if now.holds == len(now.held):
        now.held.append(values)
    now.holds += 1
    return cast(T, now.held[now.holds - 1])


def branch(condition: T) -> T:
    """Where a piecewise formula takes a branch. At a kink, the gradient is that branch's.

    A second derivative is no branch's, so its differences see the kink.
    """
    return held(condition) if terms().order == 1 else condition


def require(condition: object, rule: str) -> None:
    if not condition and rule != terms().waived:
        raise Refused(rule)


def unspecified_if(condition: object, reason: str) -> None:
    if condition:
        raise Unspecified(reason)


def may_refuse_if(condition: object) -> None:
    """Allow a refusal. If torch does return, its result must still be the model's."""
    if condition:
        terms().refusal_allowed = True
