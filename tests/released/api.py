"""Describes the public API of whichever shardsmith is imported, as plain facts.

It uses only public names, so the same code describes a release and the working tree.
"""

import argparse
import contextlib
import importlib
import inspect
import pkgutil
from unittest import mock

import tensorflow_datasets as tfds

import shardsmith.datasets
from shardsmith.cli.main import main

MODULES_WITH_ALL = ["shardsmith", "shardsmith.augment", "shardsmith.testing"]
OTHER_NAMES = {
    "shardsmith.builders.config": ["Config"],
    "shardsmith.builders.kinds": ["AnyBuilder", "ImageBuilder", "PairBuilder", "TableBuilder"],
    "shardsmith.checksums": ["pinned_urls"],
    "shardsmith.cli.main": ["main"],
}
# These have no underscore, but only shardsmith's own code has a use for them.
INTERNAL_MEMBERS = {"around_batching", "compiles", "given", "listing", "move", "needs_batch", "run"}
REQUIRED = "required"


def describe():
    """Returns a dict of facts for each public function, class, method, command and dataset."""
    return _describe_python() | _describe_commands() | _describe_catalog()


def _describe_python():
    names_by_module = {name: importlib.import_module(name).__all__ for name in MODULES_WITH_ALL}
    api = {}
    for module_name, names in (names_by_module | OTHER_NAMES).items():
        module = importlib.import_module(module_name)
        for name in names:
            value = getattr(module, name)
            if callable(value):
                api[f"{module_name}.{name}"] = _describe_parameters(value)
            if inspect.isclass(value):
                api |= _describe_members(f"{module_name}.{name}", value)
    return api


def _describe_members(class_name, cls):
    """Describes the methods and attributes that a class has from shardsmith, and not from TFDS."""
    names = set()
    for base in cls.__mro__:
        if base.__module__.startswith("shardsmith."):
            names.update(name for name in vars(base) if name[0] != "_" or name == "__call__")
    api = {}
    for name in sorted(names - INTERNAL_MEMBERS):
        member = getattr(cls, name)
        if inspect.isroutine(member):
            api[f"{class_name}.{name}"] = _describe_parameters(member)
        elif name.isupper():
            api[f"{class_name}.{name}"] = {"value": repr(member)}
    return api


def _describe_parameters(function):
    facts = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            facts["*"] = "any"
        elif parameter.kind is parameter.VAR_KEYWORD:
            facts["**"] = "any"
        elif parameter.default is parameter.empty:
            facts[parameter.name] = REQUIRED
        else:
            facts[parameter.name] = repr(parameter.default)
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            facts[f"position {position}"] = parameter.name
    return facts


def _describe_commands():
    parser = _command_line_parser()
    api = {"$ shardsmith": _describe_flags(parser)}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                api[f"$ shardsmith {name}"] = _describe_flags(command)
    return api


def _command_line_parser():
    """Returns the parser that `main` makes, by stopping `main` when it starts to parse."""
    patch = mock.patch.object(
        argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit
    )
    with patch as parse, contextlib.suppress(SystemExit):
        main([])
    return parse.call_args.args[0]


def _describe_flags(parser):
    facts = {}
    for action in parser._actions:
        description = f"takes {1 if action.nargs is None else action.nargs}"
        if action.default not in (None, argparse.SUPPRESS):
            description += f", default {action.default!r}"
        for flag in action.option_strings or [action.metavar]:
            facts[flag] = description
            for choice in action.choices or []:
                facts[f"{flag} {choice}"] = "allowed"
    return facts


def _describe_catalog():
    api = {}
    for module in pkgutil.iter_modules(shardsmith.datasets.__path__):
        if module.ispkg:
            cls = tfds.builder_cls(module.name)
            api[f"dataset {module.name}"] = {"class": f"{cls.__module__}.{cls.__name__}"}
    return api
