"""Runs a user's module, for the declarations that it makes."""

import importlib
import importlib.util
import os
import runpy
import sys
from functools import cache
from pathlib import Path

from torchconform.base.errors import UserError
from torchconform.custom.declaration import DECLARATIONS, Declaration
from torchconform.custom.tracebacks import described, place, raised_at


@cache
def declarations_in(module: str) -> tuple[Declaration, ...]:
    """`module` is a file's path or a module's name."""
    earlier = len(DECLARATIONS)
    is_path = module.endswith(".py") or os.sep in module
    file = str(Path(module).absolute())
    if is_path and not os.path.isfile(file):
        raise UserError(f"--declare {module}: there is no such file")
    if (folder := os.path.dirname(file)) not in sys.path:
        sys.path.append(folder)
    try:
        if is_path:
            runpy.run_path(file, run_name=Path(file).stem)
        else:
            spec = importlib.util.find_spec(module)
            file = (spec and spec.origin) or file
            importlib.import_module(module)
    except SyntaxError as error:
        where = place(error.filename or file, error.lineno or 1)
        raise UserError(f"{where}: SyntaxError: {error.msg}") from None
    except (Exception, SystemExit) as error:
        where = raised_at(error, file) or f"--declare {module}"
        raise UserError(f"{where}: {described(error)}") from None
    # A module that was imported before declares nothing anew.
    found = DECLARATIONS[earlier:] or [each for each in DECLARATIONS if each.file == file]
    if not found:
        raise UserError(f"--declare {module}: it declares nothing; see torchconform.declare")
    return tuple(found)
