"""Starts the command. Its imports take seconds, in which Ctrl-C would show a traceback."""

import os
import signal

from torchconform.base import interrupts


def _leave(*_: object) -> None:
    os.write(2, b"Error: interrupted\n")
    os._exit(2)


def main() -> None:
    try:
        with interrupts.handled_by(_leave):
            from torchconform.cli.main import main as command

            command(prog_name="torchconform")
    finally:
        for number in interrupts.SIGNALS:  # a late one would replace the exit status
            signal.signal(number, signal.SIG_IGN)


if __name__ == "__main__":
    main()
