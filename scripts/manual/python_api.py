"""Finds the package's public names in its source, so that nothing has to be built or imported."""

import ast
import functools
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from manual import ROOT

WIDTH = 80
_CONSTRUCTORS = ("__init__", "__new__")


@dataclass
class Entry:
    """A function has a signature for each overload. A value may be a property or a type's alias."""

    name: str
    kind: Literal["class", "function", "value"]
    signatures: list[str]
    doc: str
    members: list["Entry"] = field(default_factory=list)
    bases: list[str] = field(default_factory=list)


@functools.cache
def _module(name: str) -> ast.Module:
    path = ROOT / "python" / name.replace(".", "/")
    candidates = (path / "__init__.py", path.with_suffix(".py"), path.with_suffix(".pyi"))
    return ast.parse(next(file for file in candidates if file.exists()).read_text())


def _name_of(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""


def _imports(module: str) -> Iterator[tuple[str, ast.alias]]:
    for node in _module(module).body:
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("stoker"):
            yield from ((node.module, alias) for alias in node.names)


def _origin(module: str, name: str) -> tuple[str, str]:
    for source, alias in _imports(module):
        if (alias.asname or alias.name) == name and source != module:
            return _origin(source, alias.name)
    return module, name


def _decorators(node: ast.FunctionDef | ast.ClassDef) -> str:
    return " ".join(map(ast.unparse, node.decorator_list))


def _parameters(arguments: ast.arguments, is_method: bool) -> list[str]:
    def text(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> str:
        annotation = f": {ast.unparse(argument.annotation)}" if argument.annotation else ""
        return f"{stars}{argument.arg}{annotation}{f' = {ast.unparse(default)}' if default else ''}"

    positional = arguments.posonlyargs + arguments.args
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]
    texts = list(map(text, positional, defaults))
    if arguments.posonlyargs:
        texts.insert(len(arguments.posonlyargs), "/")
    if arguments.vararg or arguments.kwonlyargs:
        texts.append(text(arguments.vararg, stars="*") if arguments.vararg else "*")
    texts += map(text, arguments.kwonlyargs, arguments.kw_defaults)
    if arguments.kwarg:
        texts.append(text(arguments.kwarg, stars="**"))
    return texts[is_method:]


def _call(name: str, parameters: list[str], result: ast.expr | None = None) -> str:
    end = f" -> {ast.unparse(result)}" if result else ""
    line = f"{name}({', '.join(parameters)}){end}"
    if len(line) > WIDTH:
        line = "\n".join([f"{name}(", *(f"    {each}," for each in parameters), f"){end}"])
    return line.replace("'", '"')


def _function(nodes: list[ast.FunctionDef], is_method: bool) -> Entry:
    name = nodes[0].name
    doc = next(filter(None, map(ast.get_docstring, nodes)), "")
    if "property" in _decorators(nodes[0]):
        annotation = f": {ast.unparse(nodes[0].returns)}" if nodes[0].returns else ""
        return Entry(name, "value", [name + annotation], doc)
    shown = [node for node in nodes if "overload" in _decorators(node)] or nodes
    has_self = is_method and "staticmethod" not in _decorators(nodes[0])
    calls = [_call(name, _parameters(node.args, has_self), node.returns) for node in shown]
    return Entry(name, "function", calls, doc)


def _value(node: ast.stmt, following: list[ast.stmt]) -> Entry:
    doc = ""
    match following:
        case [ast.Expr(value=ast.Constant(value=str(text))), *_]:
            doc = inspect.cleandoc(text)
    return Entry(_name_of(node), "value", [ast.unparse(node).replace("'", '"')], doc)


def _class(module: str, node: ast.ClassDef, public: set[tuple[str, str]]) -> Entry:
    """It takes in the members of the bases that have no public name."""
    entry = Entry(node.name, "class", [], ast.get_docstring(node) or "")
    members: dict[str, Entry] = {}
    for base in node.bases:
        name = ast.unparse(base.value if isinstance(base, ast.Subscript) else base)
        origin = _origin(module, name)
        if origin not in public and (hidden := _entry(*origin, public)):
            members |= {member.name: member for member in hidden.members}
            entry.bases += hidden.bases
            entry.signatures = [
                node.name + each.removeprefix(hidden.name) for each in hidden.signatures
            ]
        elif name not in ("ABC", "Generic"):
            entry.bases.append(ast.unparse(base))

    for name in filter(None, dict.fromkeys(map(_name_of, node.body))):
        member = _entry_in(node.body, name, is_method=True)
        is_special = name.startswith("__") and member.doc and "state__" not in name
        if name not in _CONSTRUCTORS and (not name.startswith("_") or is_special):
            member.doc = member.doc or members.get(name, member).doc
            members[name] = member

    for each in node.body:
        if isinstance(each, ast.FunctionDef) and each.name in _CONSTRUCTORS:
            entry.signatures = [_call(node.name, _parameters(each.args, is_method=True))]
            entry.doc = "\n\n".join(filter(None, [entry.doc, ast.get_docstring(each)]))
    if "dataclass" in _decorators(node):
        fields = [_name_of(each) for each in node.body if isinstance(each, ast.AnnAssign)]
        entry.signatures = [_call(node.name, [members[name].signatures[0] for name in fields])]
        members = {name: each for name, each in members.items() if each.doc or name not in fields}
    entry.members = list(members.values())
    return entry


def _entry_in(body: list[ast.stmt], name: str, is_method: bool = False) -> Entry:
    nodes = [node for node in body if _name_of(node) == name]
    if functions := [node for node in nodes if isinstance(node, ast.FunctionDef)]:
        return _function(functions, is_method)
    return _value(nodes[0], body[body.index(nodes[0]) + 1 :])


def _entry(module: str, name: str, public: set[tuple[str, str]]) -> Entry | None:
    body = _module(module).body
    node = next((node for node in body if _name_of(node) == name), None)
    if isinstance(node, ast.ClassDef):
        return _class(module, node, public)
    return _entry_in(body, name) if node else None


def _public_names(module: str) -> list[str]:
    """Those of `__all__` or else of the module's own, and those imported `as` themselves."""
    body = _module(module).body
    exported = [alias.name for _, alias in _imports(module) if alias.asname == alias.name]
    for node in body:
        if isinstance(node, ast.Assign) and _name_of(node) == "__all__":
            return [*ast.literal_eval(node.value), *exported]
    return [*exported, *(name for name in map(_name_of, body) if name[:1] not in ("", "_"))]


def read(modules: list[str]) -> Iterator[tuple[str, str, list[Entry]]]:
    """Yields each module's name, its docstring and its public names, other than modules."""
    public = {_origin(module, name) for module in modules for name in _public_names(module)}
    for module in modules:
        entries = []
        for name in dict.fromkeys(_public_names(module)):
            if entry := _entry(*_origin(module, name), public):
                entry.signatures = [name + s.removeprefix(entry.name) for s in entry.signatures]
                entry.name = name
                entries.append(entry)
        yield module, ast.get_docstring(_module(module)) or "", entries
