"""The gate's section on the program's source: torch's names and keywords that vanished.

It reads the files that the program loaded, and those that they import in code that did not run.
"""

import ast
import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from torchconform.base.errors import UserError
from torchconform.gate import names
from torchconform.gate.probing import Failure, pack, unpack
from torchconform.gate.section import Comparison, change, files_of
from torchconform.reports.results import Change
from torchconform.scripts.setup import Setup
from torchconform.spec.bench import Bench

_CATCHES = {"ImportError", "ModuleNotFoundError", "AttributeError", "TypeError", "Exception"}
_ASKS = ("hasattr", "getattr", "version", "type_checking")


class Use(NamedTuple):
    name: str
    keyword: str | None
    site: str
    is_guarded: bool  # the code around it reckons with its absence
    library: str = ""  # the line of a package that looked for it while the program ran


def uses_in(files: Iterable[Path], folder: Path) -> list[Use]:
    pending, found = list(dict.fromkeys(files)), []
    for path in pending:
        with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
            reader = _Reader(str(path.relative_to(folder)) if folder in path.parents else path.name)
            reader.read(ast.parse(path.read_bytes()))
            found += reader.uses
            pending += [
                each for each in _local(reader.modules, path, folder) if each not in pending
            ]
    return found


def _local(modules: Iterable[tuple[int, str]], importer: Path, folder: Path) -> set[Path]:
    found = set()
    for level, module in modules:
        for root in importer.parents[level - 1 : level] if level else (importer.parent, folder):
            stem = root.joinpath(*module.split("."))
            found |= {Path(f"{stem}.py"), stem / "__init__.py"}
    return {path for path in found if path.is_file()}


class _Reader(ast.NodeVisitor):
    def __init__(self, file: str) -> None:
        self._file, self._guards = file, 0
        self._names: dict[str, str] = {}  # what each local name stands for in torch
        self._bases: list[str | None] = [None]
        self.uses: list[Use] = []
        self.modules: list[tuple[int, str]] = []

    def read(self, tree: ast.Module) -> None:
        for node in ast.walk(tree):  # a function may use what is imported below it
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._bind(node)
        self.visit(tree)

    def _bind(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias, level, name in _imported(node):
            self.modules += [(level, name), (level, name.rpartition(".")[0])]
            if not level and name.partition(".")[0] == "torch":
                is_whole = isinstance(node, ast.Import) and not alias.asname
                local = "torch" if is_whole else alias.asname or alias.name
                self._names[local] = "torch" if is_whole else name

    def _use(self, name: str | None, node: ast.AST, keyword: str | None = None) -> None:
        if name:
            site = f"{self._file}:{getattr(node, 'lineno', 1)}"
            self.uses.append(Use(name, keyword, site, self._guards > 0))

    def _resolved(self, node: ast.expr) -> str | None:
        match node:
            case ast.Name(id=name):
                return self._names.get(name)
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr="__init__"):
                return self._bases[-1]
            case ast.Attribute(value=owner, attr=name):
                return (parent := self._resolved(owner)) and f"{parent}.{name}"
        return None

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias, level, name in _imported(node):
            if not level and name.startswith("torch.") and alias.name != "*":
                self._use(name, alias)

    visit_ImportFrom = visit_Import

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if not (name := self._resolved(node)):
            self.generic_visit(node)
        elif isinstance(node.ctx, ast.Load):
            self._use(name, node)

    def visit_Call(self, node: ast.Call) -> None:
        for keyword in node.keywords:
            if keyword.arg:
                self._use(self._resolved(node.func), keyword, keyword.arg)
        self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self._bases.append(self._resolved(node.bases[0]) if node.bases else None)
        self.generic_visit(node)
        self._bases.pop()

    def visit_Try(self, node: ast.Try) -> None:
        caught = [ast.unparse(each.type) if each.type else "Exception" for each in node.handlers]
        self._visit_guarded(node, any(name in text for text in caught for name in _CATCHES))

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self._visit_guarded(node, any(word in ast.unparse(node.test).lower() for word in _ASKS))

    visit_IfExp = visit_If

    def _visit_guarded(self, node: ast.AST, is_guard: bool) -> None:
        self._guards += is_guard
        self.generic_visit(node)
        self._guards -= is_guard


def _imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[ast.alias, int, str]]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield alias, 0, alias.name
        else:
            yield alias, node.level, ".".join(filter(None, [node.module, alias.name]))


@dataclass(frozen=True)
class ProgramSource:
    uses: tuple[Use, ...]
    name: str = "the program's source"

    def measure(self, old: Bench) -> bytes:
        return pack(self._look_up(old))

    def compare(self, measured: bytes, new: Bench, old: Bench | None) -> Comparison:
        differences = names.differences(unpack(measured, names.Namespace), self._look_up(new))
        gone = {(each.path, each.parameter): each for each in differences if each.new == "absent"}
        uses: dict[names.NameDifference, list[Use]] = defaultdict(list)
        for use in self.uses:
            if difference := gone.get((use.name, use.keyword)):
                uses[difference].append(use)
        return Comparison(changes=[_change(*each, new.setup) for each in uses.items()])

    def _look_up(self, bench: Bench) -> names.Namespace:
        paths = sorted({use.name for use in self.uses if ".__main__" not in use.name})
        found = names.look_up(bench, paths)
        bench.worker.discard()  # imports patch torch
        if isinstance(found, Failure):
            raise UserError(f"the program's names could not be looked up: {found.text}")
        return found


def _change(gone: names.NameDifference, uses: list[Use], setup: Setup) -> Change:
    exposed = [use for use in uses if not use.is_guarded]
    sites = list(dict.fromkeys(use.site for use in exposed or uses))
    message = f"{gone.path} is gone"
    if gone.parameter:
        message = f"{gone.path} no longer takes {gone.parameter!r}"
    return change(
        gone.path,
        "regression",
        ("source", gone.parameter, files_of(sites)),
        sites=list(filter(None, sites)),
        library=uses[0].library,
        message=message,
        call=gone.label(""),
        script=names.reproducer([gone], message, "is there", "is gone", setup),
        ordinary=bool(exposed),
    )
