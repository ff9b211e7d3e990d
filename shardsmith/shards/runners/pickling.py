"""Pickles tasks with the user's code in them, for workers that cannot import that code."""

import contextlib
import functools
import importlib.metadata
import io
import pickle
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any

import cloudpickle
import tensorflow_datasets as tfds

_LOADING = threading.Lock()


def dump_each(values: Iterable[object]) -> Iterator[bytes]:
    """Yields a pickle of each value, with all the code that it uses and that is not installed."""
    modules = _uninstalled_modules()
    for value in values:
        stream = io.BytesIO()
        try:
            with _pickled_by_value(modules):
                _Pickler(stream).dump(value)
        except Exception:  # The code holds a lock, say. Each worker has to import its own copy.
            yield cloudpickle.dumps(value)
        else:
            yield stream.getvalue()


def load(pickled: bytes) -> Any:
    """Unpickles a value. A builder's class in it does not register its name again."""
    with _LOADING, tfds.core.registered.skip_registration():
        return pickle.loads(pickled)


class _Pickler(cloudpickle.Pickler):
    """Pickles a builder as it is now. TFDS would make a new one, from files beside its code."""

    def reducer_override(self, value: Any) -> Any:
        if getattr(type(value), "__getstate__", None) is not tfds.core.DatasetBuilder.__getstate__:
            return super().reducer_override(value)
        attributes = {name: part for name, part in vars(value).items() if name != "info"}
        return object.__new__, (type(value),), attributes, None, None, _set_attributes


def _set_attributes(value: object, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)


@contextlib.contextmanager
def _pickled_by_value(modules: list[types.ModuleType]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for module in modules:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _uninstalled_modules() -> list[types.ModuleType]:
    """Returns the loaded Python files that belong neither to Python nor to an installed package."""
    modules = []
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in _installed_names() or type(module) is not types.ModuleType:
            continue
        file = vars(module).get("__file__") or ""
        if module.__name__ == name and file.endswith(".py") and "-packages/" not in file:
            modules.append(module)
    return modules


@functools.cache
def _installed_names() -> set[str]:
    return {"shardsmith", *sys.stdlib_module_names, *importlib.metadata.packages_distributions()}
