"""Reads the public declarations of a C or C++ header, as they are written, with their comments."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

_RECORDS = ("class_specifier", "struct_specifier", "union_specifier")
_NAMES = ("identifier", "field_identifier", "type_identifier", "operator_name", "destructor_name")
_SILENT = ("preproc_call", "preproc_include", "static_assert_declaration")


@dataclass
class Declaration:
    """A `note` is a comment that stands by itself. `code` has no bodies and no comments."""

    kind: Literal["note", "record", "enum", "function", "value"]
    name: str = ""
    code: str = ""
    comment: str = ""
    namespace: str = ""
    members: list["Declaration"] = field(default_factory=list)
    follows_closely: bool = False
    """Whether no empty line and no comment of its own set it apart from the one before."""


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _comment_text(node: Node) -> str:
    text = _text(node)
    if text.startswith("/*"):
        return re.sub(r"\n *\* ?", "\n", text[2:-2].rstrip()).strip("*").strip()
    return re.sub(r"^//[/!]?<? ?", "", text)


def _descendants(node: Node) -> Iterator[Node]:
    for child in node.children:
        yield child
        yield from _descendants(child)


def _code(node: Node, end: Node | None = None) -> str:
    """Its text up to `end`, moved to the left margin."""
    size = (end.start_byte if end else node.end_byte) - node.start_byte
    text = (node.text or b"")[:size].decode().rstrip()
    return textwrap.dedent(" " * node.start_point[1] + text)


def _subject(node: Node) -> Node:
    """What a template or a friend declares. A nested type is the type of a member with no name."""
    if node.type in ("template_declaration", "friend_declaration") and node.named_children:
        return _subject(node.named_children[-1])
    inner = node.child_by_field_name("type")
    if inner and node.type == "field_declaration" and not node.child_by_field_name("declarator"):
        return inner
    return node


def _name(node: Node) -> tuple[str, bool]:
    """Returns the name that is declared, and whether it is a function's."""
    is_function = False
    while node.type not in _NAMES:
        if node.type == "operator_cast":
            return _text(node).split("(")[0], True
        is_function |= node.type == "function_declarator"
        inner = node.child_by_field_name("declarator") or node.child_by_field_name("name")
        if inner is None and node.type.endswith("_declarator") and node.named_children:
            inner = node.named_children[-1]
        if inner is None:
            return "", is_function
        node = inner
    return _text(node), is_function


def _declaration(node: Node) -> Declaration | None:
    subject = _subject(node)
    name, is_function = _name(subject)
    body = subject.child_by_field_name("body")
    if subject.type in (*_RECORDS, "enum_specifier"):
        if body is None:
            return None
        members = _read(body, is_public=subject.type != "class_specifier")
        if subject.type == "enum_specifier":
            # An enum with no name, as in C, goes by its first value.
            name = name or next(each.name for each in members if each.name)
            return Declaration("enum", name, _code(node, body), members=members)
        return Declaration("record", name, _code(node, body), members=members)
    if node.type == "friend_declaration" and not is_function:
        return None
    if subject.type == "function_definition" and body:
        starts = (each for each in subject.children if each.type == "field_initializer_list")
        code = _code(node, next(starts, body)) + ";"
    else:
        code = _code(node)
    # Users cannot name the types that these take.
    if is_function and "detail::" in code.partition("(")[2]:
        return None
    return Declaration("function" if is_function else "value", name, code)


def _is_nested_scope(node: Node) -> bool:
    return node.type in ("namespace_definition", "linkage_specification")


def _scope(node: Node) -> list[Declaration]:
    name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
    namespace = _text(name) if name else ""
    if body is None or "detail" in namespace.split("::"):
        return []
    found = _read(body)
    for each in found:
        each.namespace = "::".join(filter(None, [namespace, each.namespace]))
    return found


def _read(parent: Node, is_public: bool = True) -> list[Declaration]:
    found: list[Declaration] = []
    comment: list[str] = []
    last: Declaration | None = None
    last_row = -2

    def end_note() -> None:
        if comment and is_public:
            found.append(Declaration("note", comment="\n".join(comment)))
        comment.clear()

    for node in parent.named_children:
        row, gap = node.end_point[0], node.start_point[0] - last_row
        # A line of the preprocessor includes its line break.
        last_row = row - node.type.startswith("preproc")
        if gap > 1:
            end_note()
            last = None
        if node.type == "comment":
            text = _comment_text(node)
            if text.startswith(("NOLINT", "clang-format", "IWYU")):
                continue
            if gap == 0 or (_text(node).startswith("///<") and not comment):
                if last:
                    last.comment = f"{last.comment}\n{text}".strip()
                    last.follows_closely = False
            else:
                comment.append(text)
            continue
        if node.type == "access_specifier":
            end_note()
            is_public, last = _text(node) != "private", None
        elif _is_nested_scope(node):
            end_note()
            found += _scope(node)
            last = None
        elif is_public and node.type not in _SILENT and (declared := _declaration(node)):
            declared.comment = "\n".join(comment)
            declared.follows_closely = last is not None and not comment
            found.append(last := declared)
        elif is_public and node.type in _RECORDS and found and comment:
            continue  # A forward declaration stands between a comment and its function.
        else:
            last = None
        comment.clear()
    end_note()
    return found


def read(header: Path) -> list[Declaration]:
    """Raises ValueError for a header that the grammar cannot follow."""
    source = header.read_text()
    # The grammar knows no braces that only one branch of the preprocessor has.
    source = re.sub(
        r"#ifdef __cplusplus\n.*?#endif", lambda m: "\n" * m[0].count("\n"), source, flags=re.DOTALL
    )
    root = Parser(Language(tree_sitter_cpp.language())).parse(source.encode()).root_node
    for node in _descendants(root):
        if node.type == "ERROR" and node.parent and node.parent.type.endswith(("_list", "_unit")):
            raise ValueError(f"{header}:{node.start_point[0] + 1}: cannot read {_text(node)!r}")
    return _read(root)
