"""Finds the names that code leaves undefined, and the imports and helpers that define them."""

import ast
import symtable
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources


@dataclass(frozen=True)
class Definition:
    source: str
    needs: frozenset[str] = frozenset()


#: By the name that each binds, in an order that can run.
Definitions = Mapping[str, Definition]


def undefined(code: str) -> frozenset[str]:
    """The global names that the code reads and does not bind, builtins among them."""
    top = symtable.symtable(code, "<script>", "exec")
    bound = {each.get_name() for each in top.get_symbols() if each.is_local()}
    return frozenset(_globals_read(top)) - bound


def needed(names: frozenset[str], definitions: Definitions) -> list[str]:
    """The source of those names' definitions, and of what these need in turn."""
    known = names.intersection(definitions)
    if more := frozenset().union(*(definitions[name].needs for name in known)) - names:
        return needed(names | more, definitions)
    return [each.source for name, each in definitions.items() if name in names]


def defined_in(source: str) -> Definitions:
    """The imports, functions, classes and constants at the top level of a module."""
    found: dict[str, Definition] = {}
    lines = source.split("\n")
    for node in ast.parse(source).body:
        match node:
            case ast.ImportFrom(module=str(module)) if module.startswith("torchconform"):
                pass  # a script gets the definition itself
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                for alias in aliases:
                    node.names = [alias]
                    found[alias.asname or alias.name] = Definition(ast.unparse(node))
            case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
                text = "\n".join(lines[first - 1 : node.end_lineno])
                # Python 3.9 cannot evaluate `X | None`, so a module's future import comes along.
                found[name] = Definition(text, undefined(text) | (found.keys() & {"annotations"}))
    return found


@cache
def of_worker(*modules: str) -> Definitions:
    """Each module must come after those that it imports from."""
    folder = resources.files("torchconform.worker")
    sources = ((folder / f"{module}.py").read_text("utf-8") for module in modules)
    return defined_in("\n".join(sources))


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    for symbol in scope.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for inner in scope.get_children():
        yield from _globals_read(inner)
