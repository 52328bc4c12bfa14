"""Questions about a node that need no data."""

from collections.abc import Container, Iterator

from plainfit.formula.nodes import Call, Column, Literal, Node


def walk(node: Node) -> Iterator[Node]:
    """The node and all within it, in the order written."""
    waiting = [node]
    while waiting:
        current = waiting.pop()
        yield current
        if isinstance(current, Call):
            waiting.extend(reversed(current.arguments))


def columns_of(node: Node) -> tuple[str, ...]:
    """The distinct columns that the node reads, in the order written."""
    return tuple(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Column)))


def is_category(node: Node, categories: Container[str]) -> bool:
    """Whether the node gives labels, if the columns in `categories` do."""
    if isinstance(node, Column):
        return node.name in categories
    if isinstance(node, Literal):
        return isinstance(node.value, str)
    if node.function in ("I", "fill"):
        return is_category(node.arguments[0], categories)
    return node.function in ("C", "cut")


def learns(node: Node) -> bool:
    """Whether the node itself is a function that learns from the rows of the fit."""
    if not isinstance(node, Call):
        return False
    if node.function == "center":
        return len(node.arguments) == 1
    if node.function == "poly":
        return not option(node, "raw")
    return node.function in ("scale", "mean", "sd")


def option(call: Call, name: str) -> Literal | None:
    """The option of that name, if it was given. One set to its default is never stored."""
    return dict(call.options).get(name)


def degree_of(poly: Call) -> int:
    """The k of `poly(x, k)`."""
    degree = poly.arguments[1]
    assert isinstance(degree, Literal) and isinstance(degree.value, float)
    return int(degree.value)


def without_wrapper(node: Node) -> Node:
    """The expression inside `I(..)`, or else the node itself."""
    while isinstance(node, Call) and node.function == "I":
        node = node.arguments[0]
    return node
