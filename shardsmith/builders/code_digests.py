"""Takes a digest of a user's code, with the functions, classes and values that it refers to.

Comments, docstrings and the places of lines make no difference. Of a library, only names count.
"""

import datetime
import dis
import functools
import inspect
import re
import site
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xxhash

_PLAIN_TYPES = (str, bytes, int, float, range, type(None), np.generic, datetime.date)
_LIBRARY_FOLDERS = (*site.getsitepackages(), site.getusersitepackages())
_MAX_DEPTH = 50  # What lies deeper, as in a long chain of objects, does not count.


def digest_code(value: Any) -> str:
    """Returns a digest of a function, a method, or any value that may hold code."""
    return _digest(_Describer(value).describe(value))


def _digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode(errors="backslashreplace"))


class _Describer:
    """Spells out values in a way that is the same in every process."""

    def __init__(self, root: Any) -> None:
        # Of a builder, only the members that its hook names count.
        self._builder = root.__self__ if inspect.ismethod(root) else None
        self._builder_classes = type(self._builder).__mro__
        self._hook = inspect.unwrap(getattr(root, "__func__", root))
        self._known: dict[int, tuple[Any, str]] = {}  # It holds each object, to keep its id.
        self._depth = 0

    def describe(self, value: Any) -> str:
        """Returns a text that differs if the value does."""
        if isinstance(value, _PLAIN_TYPES):
            return repr(value)
        if isinstance(value, tuple):
            return repr([self.describe(item) for item in value])
        if isinstance(value, set | frozenset):  # Their order differs between processes.
            return repr(sorted(map(self.describe, value)))
        if self._depth == _MAX_DEPTH:
            return ""
        if id(value) not in self._known:
            self._known[id(value)] = (value, "")  # This is what it finds if it refers to itself.
            self._depth += 1
            self._known[id(value)] = (value, _digest(self.describe(self._parts_of(value))))
            self._depth -= 1
        return self._known[id(value)][1]

    def _parts_of(self, value: Any) -> Any:
        """Returns the simpler values that an object is made of."""
        if isinstance(value, list):
            return tuple(value)
        if isinstance(value, dict):  # It may have been filled from a set.
            return frozenset(map(self.describe, value.items()))
        if isinstance(value, re.Pattern):
            return value.pattern, value.flags
        if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
            return _content_of(value)
        if isinstance(value, types.CodeType):
            return tuple(_steps(value))
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, property):
            return (value.fget,)
        if inspect.ismethod(value):
            return value.__func__, value.__self__
        return self._parts_of_definition(value)

    def _parts_of_definition(self, value: Any) -> Any:
        if inspect.isclass(value):
            return self._members_of(value) if _is_users(value) else value.__name__
        if inspect.getattr_static(value, "__wrapped__", None) is not None:
            return (value.__wrapped__,)
        if inspect.isfunction(value) and (value is self._hook or _is_users(value)):
            parts = (value.__code__, value.__defaults__, value.__kwdefaults__)
            return (*parts, *self._referred_to(value))
        if inspect.isroutine(value) or isinstance(value, np.ufunc):
            return getattr(value, "__name__", None)
        if value is not self._builder and _is_users(type(value)):
            return type(value), getattr(value, "__dict__", None)
        return None

    def _members_of(self, owner: type) -> tuple[Any, ...]:
        if owner in self._builder_classes:
            return ()
        members = [
            (name, member)
            for name, member in vars(owner).items()
            if not name.startswith("__") or inspect.isfunction(member)
        ]
        return (*owner.__bases__, *members)

    def _referred_to(self, function: types.FunctionType) -> Iterator[Any]:
        """Yields what a function's names stand for: in its closure, its module and its class."""
        for cell in function.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:  # The variable has no value yet.
                continue
        steps = list(_all_instructions(function.__code__))
        global_names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        global_names.discard("__file__")  # A copy of the code in another folder is the same code.
        values = [function.__globals__.get(name) for name in sorted(global_names)]
        yield from values
        owners = [*self._builder_classes, *filter(inspect.ismodule, values)]
        attributes = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        for owner in filter(_is_users, owners):
            yield from (vars(owner)[name] for name in attributes if name in vars(owner))


def _content_of(array: Any) -> Any:
    """Returns the values of a NumPy array, a series or a frame, or a digest of them."""
    if isinstance(array, pd.Series | pd.DataFrame):
        frame = pd.DataFrame(array)
        columns = [(name, column.to_numpy()) for name, column in frame.items()]
        return (frame.index.to_numpy(), *columns)
    if array.dtype.hasobject:
        return (array.tolist(),)
    return array.dtype.str, array.shape, xxhash.xxh3_64_hexdigest(array.tobytes())


def _steps(code: types.CodeType) -> Iterator[tuple[str, Any]]:
    """Yields each instruction's name and argument."""
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasconst and step.arg is not None:  # `dis` leaves some unresolved.
            yield step.opname, code.co_consts[step.arg]
        elif step.opname != "NOP":
            yield step.opname, step.argval


def _all_instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    """Yields the instructions of some code, and of the functions that are defined within it."""
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, types.CodeType):
            yield from _all_instructions(step.argval)


def _is_users(definition: Any) -> bool:
    """Tells whether a function, class or module is the user's own, and not a library's."""
    name = definition.__name__ if inspect.ismodule(definition) else definition.__module__ or ""
    if name == "__main__":
        return True
    package = name.partition(".")[0]
    if package == "shardsmith" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None)
    file = getattr(sys.modules.get(name), "__file__", None) or file or ""
    return not file.startswith(_LIBRARY_FOLDERS)
