"""Moves the follower's rendezvous to other ports, since the leader may be using the usual ones."""

from __future__ import annotations

import contextlib
import os
import socket
from typing import Any

import torch


def move(folder: str) -> None:
    """The processes of a run agree on a port through a link in `folder`."""
    store = getattr(torch.distributed, "TCPStore", None)
    if store is None:
        return
    begin = store.__init__

    def agreed(port: int, instead: int) -> int:
        link = os.path.join(folder, f"port-{port}")
        with contextlib.suppress(FileExistsError):
            os.symlink(str(instead), link)
        return int(os.readlink(link))

    def moved(port: int) -> int:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return port and agreed(port, probe.getsockname()[1])

    def begin_elsewhere(self: Any, *args: Any, **kwargs: Any) -> None:
        if "port" in kwargs:
            kwargs["port"] = moved(kwargs["port"])
        else:
            args = (args[0], moved(args[1]), *args[2:])
        begin(self, *args, **kwargs)
        agreed(self.port, self.port)  # the server may tell its clients where it really is

    store.__init__ = begin_elsewhere
