"""Reads the lists and records that a cell holds, as JSON, Python or NumPy writes them."""

import ast
import json
import re
from typing import Any

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WORD = r"""[^\s,:\[\](){}'"]+"""
_SCALAR = f"{_STRING}|{_WORD}"
# NumPy prints a scalar within a list as `np.float32(0.5)`. The first group is what it wraps.
_TOKEN = re.compile(rf"np\.\w+\(({_SCALAR})\)|({_SCALAR}|\S)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|inf)")
_CONSTANTS = {
    **dict.fromkeys(["True", "true", "np.True_"], True),
    **dict.fromkeys(["False", "false", "np.False_"], False),
    **dict.fromkeys(["None", "null", "nan"], None),
}
_CLOSERS = {"[": "]", "(": ")", "{": "}"}


class NoLiteral(ValueError):
    """Says that a text is in none of the notations."""


class _Digits(str):
    """Holds a number as it was written."""


def parse_typed_literal(text: str) -> Any:
    """Returns the lists, dicts and scalars that a text spells, with numbers as numbers."""
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return _with_numbers(parse_literal(text))


def _with_numbers(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    if isinstance(value, dict):
        return {name: _with_numbers(field) for name, field in value.items()}
    if isinstance(value, _Digits):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return value


def parse_literal(text: str) -> Any:
    """Returns the lists, dicts and scalars that a text spells. Numbers stay text, as written.

    Python's own parser would not do: it reads NumPy's `['a' 'b']` as `['ab']`.

    Raises:
        NoLiteral: If it spells no such value.
        ValueError: If it spells one that NumPy has shortened.
    """
    try:
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=str)
    except json.JSONDecodeError:
        tokens = [wrapped or token for wrapped, token in _TOKEN.findall(text)]
    if tokens[:1] == ["["] and "..." in tokens:
        raise ValueError("the items at '...' were left out when it was saved")
    tokens.reverse()
    try:
        value = _take_value(tokens)
    except (IndexError, SyntaxError, ValueError):
        raise NoLiteral from None
    if tokens:
        raise NoLiteral
    return value


def _take_value(tokens: list[str]) -> Any:
    """Removes one value from a stack of tokens, and returns it."""
    token = tokens.pop()
    if token == "{" and (tokens[-1] == "}" or tokens[-2] == ":"):
        return _take_fields(tokens)
    if token in _CLOSERS:
        return _take_items(tokens, _CLOSERS[token])
    if token[0] in "'\"":
        return ast.literal_eval(token) if "\\" in token or len(token) == 1 else token[1:-1]
    if token in _CONSTANTS:
        return _CONSTANTS[token]
    if _NUMBER.fullmatch(token):
        return _Digits(token)
    raise NoLiteral


def _take_items(tokens: list[str], closer: str) -> list[Any]:
    """Removes the rest of a list, whose items are parted by commas or else by spaces."""
    items = []
    comma_count = 0
    while tokens[-1] != closer:
        items.append(_take_value(tokens))
        if tokens[-1] == ",":
            tokens.pop()
            comma_count += 1
    tokens.pop()
    if 0 < comma_count < len(items) - 1:  # In `[1,5 2,5]`, the commas may be decimal marks.
        raise NoLiteral
    return items


def _take_fields(tokens: list[str]) -> dict[str, Any]:
    """Removes the rest of a record."""
    fields = {}
    while tokens[-1] != "}":
        name = _take_value(tokens)
        if not isinstance(name, str) or tokens.pop() != ":":
            raise NoLiteral
        fields[name] = _take_value(tokens)
        if tokens[-1] == ",":
            tokens.pop()
    tokens.pop()
    return fields
