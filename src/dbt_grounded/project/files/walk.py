"""Goes through a Python file in the order that it would run, with the names that are known at each call."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from dbt_grounded.common.files import as_text
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.files.constants import Constants, Names, Value, callee
from dbt_grounded.project.files.text import Text, UnknownError

Visit = Callable[[ast.AST, Names], Value | None]
"""Sees each call, attribute and `return`, inner ones first. What it returns is that expression's value."""

_MUTATORS = {
    *("append", "extend", "insert", "update", "setdefault"),
    *("pop", "popitem", "remove", "clear", "sort", "reverse"),
}
_MOST_ROUNDS = 2_000
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Walk:
    """A name is known only where it can have one value: after a branch that sets it, it is not."""

    def __init__(self, tree: ast.Module, constants: Constants, file: Path, importers: tuple[Path, ...] = ()):
        self._tree, self._constants, self._file, self._importers = tree, constants, file, importers
        self._unstable = _changed_from_afar(tree)
        self._visit: Visit = lambda node, names: None
        self._waiting: list[_Function] = []
        self._rounds = 0
        self._visited: dict[ast.expr, Value] = {}
        """What `visit` returned."""
        self.function: _Function | None = None

    def run(self, visit: Visit | None = None) -> dict[str, Value]:
        """The module's names."""
        self._visit = visit or self._visit
        self._spell_out_stars()
        return self._scope(self._tree.body, {})

    def value(self, node: ast.expr, names: Names) -> Value:
        return self._visited[node] if node in self._visited else self._constants.value(node, names)

    def _spell_out_stars(self) -> None:
        """`from settings import *` sets that module's names. A library's are taken to replace none."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                exported = self._module(node.module or "", node)
                node.names = [ast.alias(name, None) for name in exported if not name.startswith("_")]

    def _scope(self, body: list[ast.stmt], names: dict[str, Value]) -> dict[str, Value]:
        """A function may be called at any time, so it sees only the names that are set once."""
        outer, self._waiting = self._waiting, []
        self._block(body, names)
        functions, self._waiting = dict.fromkeys(self._waiting), outer
        if not self._importers:
            assigned = Counter(_assigned(body)) if functions else Counter()
            steady = {name: value for name, value in names.items() if assigned[name] <= 1}
            for function in functions:
                self.function = function
                self._scope(function.body, _without(steady, [function.args, *function.body]))
        return names

    def _block(self, body: Iterable[ast.AST], names: dict[str, Value]) -> None:
        for node in body:
            self._statement(node, names)

    def _statement(self, node: ast.AST, names: dict[str, Value]) -> None:
        match node:
            case ast.Assign(targets=targets, value=value):
                self._expression(value, names)
                known = self.value(value, names)
                for target in targets:
                    self._bind(target, known, names)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._statement(ast.Assign([target], value), names)
            case ast.AugAssign(target=ast.Name(id=name) as target, op=op, value=value):
                before = ast.copy_location(ast.Name(name, ast.Load()), target)
                self._statement(
                    ast.Assign([target], ast.copy_location(ast.BinOp(before, op, value), node)), names
                )
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._block([*node.decorator_list, node.args], dict(names))
                self._waiting.append(node)
                names.pop(node.name, None)
            case ast.ClassDef(name=name, body=body):
                self._block(body, inner := dict(names))
                own = set(_assigned(body)) - self._unstable
                names[name] = {key: value for key, value in inner.items() if key in own}
            case ast.Import() | ast.ImportFrom():
                self._import(node, names)
            case ast.For(target=target, iter=items, body=body, orelse=orelse):
                self._loop(target, items, [*body, *orelse], names)
            case ast.With(items=items, body=body):
                for item in items:
                    targets = [item.optional_vars] if item.optional_vars else []
                    self._statement(ast.Assign(targets, item.context_expr), names)
                self._block(body, names)
            case ast.expr():
                self._expression(node, names)
            case ast.Return():
                self._block(ast.iter_child_nodes(node), names)
                self._visit(node, names)
            case ast.Expr() | ast.Raise() | ast.Assert():
                self._block(ast.iter_child_nodes(node), names)
            case _:
                self._branches(node, names)

    def _import(self, node: ast.Import | ast.ImportFrom, names: dict[str, Value]) -> None:
        module = node.module or "" if isinstance(node, ast.ImportFrom) else ""
        exported = self._module(module, node) if isinstance(node, ast.ImportFrom) else {}
        for alias in node.names:
            found = exported.get(alias.name) or self._module(f"{module}.{alias.name}", node)
            self._bind(ast.Name(alias.asname or alias.name), found or None, names)

    def _branches(self, node: ast.AST, names: dict[str, Value]) -> None:
        # A loop repeats, and an exception handler may start after any line.
        start = names if isinstance(node, ast.If) else _without(names, [node])
        for _, field in ast.iter_fields(node):
            parts = field if isinstance(field, list) else [field]
            self._block((part for part in parts if isinstance(part, ast.AST)), dict(start))
        _forget(names, [node])

    def _loop(self, target: ast.expr, items: ast.expr, body: list[ast.AST], names: dict[str, Value]) -> None:
        """A loop over constants is unrolled, unless it may be left early."""
        self._expression(items, names)
        known = self.value(items, names)
        if isinstance(known, dict):
            known = [Text.made(key, self._constants.offset(items)) for key in known]
        if isinstance(known, list) and self._rounds + len(known) <= _MOST_ROUNDS:
            self._rounds += len(known)
            jumps = any(isinstance(n, ast.Break | ast.Continue) for part in body for n in ast.walk(part))
            for item in known:
                inner = _without(names, body) if jumps else names
                self._bind(target, item, inner)
                self._block(body, inner)
            if not jumps:
                return
        else:
            self._block(body, _without(names, [target, *body]))
        _forget(names, [target, *body])

    def _expression(self, node: ast.AST, names: dict[str, Value]) -> None:
        if isinstance(node, _Comprehension):
            first = node.generators[0]
            rest: list[ast.AST] = [part for part in ast.iter_child_nodes(node) if part is not first]
            self._loop(first.target, first.iter, [*first.ifs, *rest], _without(names, node.generators))
            return
        inner = _without(names, [node.args]) if isinstance(node, ast.Lambda) else names
        for child in ast.iter_child_nodes(node):
            self._expression(child, inner)
        if isinstance(node, ast.NamedExpr):
            names.pop(node.target.id, None)
        elif isinstance(node, ast.Call | ast.Attribute):
            self._visited.pop(node, None)
            if (value := self._visit(node, names)) is not None:
                self._visited[node] = value

    def _bind(self, target: ast.expr, value: Value, names: dict[str, Value]) -> None:
        _forget(names, [target])
        if isinstance(target, ast.Name):
            names.pop(target.id, None)
            if value is not None and target.id not in self._unstable:
                names[target.id] = value
        elif isinstance(target, ast.Tuple) and isinstance(value, list) and len(value) == len(target.elts):
            for part, item in zip(target.elts, value, strict=True):
                self._bind(part, item, names)

    def _module(self, name: str, statement: ast.Import | ast.ImportFrom) -> dict[str, Value]:
        """The constants of a module beside the file or above it. They get the import's position."""
        level = getattr(statement, "level", 0)
        folders = (
            self._file.absolute().parents[level - 1 : level] if level else self._file.absolute().parents[:3]
        )
        files = (folder / f"{name.strip('.').replace('.', '/')}.py" for folder in folders)
        file = next((each for each in files if each.is_file()), None)
        if not file or file in self._importers or len(self._importers) > 1:
            return {}
        try:
            code = as_text(file.read_bytes(), file)
            names = Walk(ast.parse(code), Constants(code), file, (*self._importers, self._file)).run()
        except (OSError, SyntaxError, ValueError, GroundedError):
            return {}
        offset = self._constants.offset(ast.copy_location(ast.Name(""), statement))
        return {key: _moved(value, offset) for key, value in names.items()}


def _moved(value: Value, offset: int) -> Value:
    match value:
        case Text():
            return Text.made(value.value, offset)
        case UnknownError():
            return UnknownError(value.reason, offset)
        case list():
            return [_moved(item, offset) for item in value]
        case dict():
            return {key: _moved(item, offset) for key, item in value.items()}
    return value


def _assigned(nodes: Iterable[ast.AST]) -> Iterable[str]:
    """The names that these bind, once for each time. A nested function's own are left out."""
    waiting = list(nodes)
    while waiting:
        match node := waiting.pop():
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
                continue
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
                yield name
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                yield name
            case ast.alias():
                yield node.asname or node.name
        waiting += ast.iter_child_nodes(node)


def _forget(names: dict[str, Value], nodes: Iterable[ast.AST]) -> None:
    for name in _assigned(nodes):
        names.pop(name, None)


def _without(names: Names, nodes: Iterable[ast.AST]) -> dict[str, Value]:
    _forget(copy := dict(names), nodes)
    return copy


def _changed_from_afar(tree: ast.Module) -> set[str]:
    """The names of lists and dicts that are changed in place, and those that a function sets for others."""
    changed: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            changed.update(node.names)
            continue
        mutates = isinstance(node, ast.Call) and callee(node) in _MUTATORS
        if mutates or (
            isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load)
        ):
            holder = node.func if isinstance(node, ast.Call) else node
            while isinstance(holder, ast.Subscript | ast.Attribute):
                holder = holder.value
            changed.add(getattr(holder, "id", ""))
    return changed
