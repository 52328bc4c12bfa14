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


def calls_in(*nodes: Node) -> Iterator[Call]:
    return (part for node in nodes for part in walk(node) if isinstance(part, Call))


def columns_of(node: Node) -> tuple[str, ...]:
    """The distinct columns that the node reads, in the order written."""
    return tuple(dict.fromkeys(part.name for part in walk(node) if isinstance(part, Column)))


def is_category(node: Node, categories: Container[str]) -> bool:
    """Whether the node gives labels, if the columns in `categories` do."""
    if isinstance(node, Column):
        return node.name in categories
    if isinstance(node, Literal):
        return isinstance(node.value, str)
    if node.transform.gives == "category":
        return True
    return node.transform.passes_labels and is_category(node.arguments[0], categories)


def row_columns(node: Node) -> set[str]:
    """The columns whose value in a row bears on the node's value there."""
    if isinstance(node, Call) and not node.transform.is_constant:
        return set().union(*map(row_columns, node.arguments))
    return {node.name} if isinstance(node, Column) else set()


def required_columns(node: Node) -> tuple[str, ...]:
    """The columns whose missing values can make the node missing."""
    if isinstance(node, Column):
        return (node.name,)
    if isinstance(node, Literal) or node.transform.sees_gaps or node.transform.is_constant:
        return ()
    return tuple(dict.fromkeys(name for part in node.arguments for name in required_columns(part)))


def learns(node: Node) -> bool:
    """Whether the node itself is a function that learns from the rows of the fit."""
    return isinstance(node, Call) and node.transform.learns(node)


def has_several_columns(node: Node) -> bool:
    return isinstance(node, Call) and bool(node.transform.columns(node))


def without_wrapper(node: Node) -> Node:
    """The expression inside `I(..)`, or else the node itself."""
    while isinstance(node, Call) and node.function == "I":
        node = node.arguments[0]
    return node
