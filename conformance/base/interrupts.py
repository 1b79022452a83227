"""Ctrl-C, and the signals that ask the same: a cancelled job's, and a closed terminal's."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
INTERRUPTED = "the run was interrupted"
_GRACE_SECONDS = 15.0


@contextmanager
def handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays so."""
    leading = threading.current_thread() is threading.main_thread()  # no other may set a handler
    heard = [number for number in SIGNALS if leading and signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heard}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def raised() -> Iterator[None]:
    """As KeyboardInterrupt. tox and CI servers send several, so the first gets time to save."""
    deaf_until, heard, usual_hook = 0.0, 0, sys.unraisablehook

    def interrupt(number: int, _: FrameType | None) -> None:
        nonlocal deaf_until, heard
        if time.monotonic() >= deaf_until:
            deaf_until, heard = time.monotonic() + _GRACE_SECONDS, number
            raise KeyboardInterrupt

    def repeat_if_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised in a finaliser, or in Hypothesis's callback for `gc`."""
        nonlocal deaf_until
        if dropped.exc_type is KeyboardInterrupt:
            deaf_until = 0.0
            threading.Timer(0.05, os.kill, (os.getpid(), heard)).start()
        else:
            usual_hook(dropped)

    sys.unraisablehook = repeat_if_dropped
    try:
        with handled_by(interrupt):
            yield
    finally:
        sys.unraisablehook = usual_hook


def ignored() -> AbstractContextManager[None]:
    """For saving what is finished, after which the command ends anyway."""
    return handled_by(lambda *_: None)
