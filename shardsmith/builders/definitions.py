"""Takes digests of what a dataset depends on in Python alone: its hooks, connectors and class."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import tensorflow_datasets as tfds

from shardsmith.builders.code_digests import digest_code
from shardsmith.builders.request import recorded_values
from shardsmith.options import Options
from shardsmith.schema.types import Feature, is_record, is_sequence

# By the name of each definition, the digests that it is known to have had during a build. A hook
# has two if it changes what it refers to, such as a cache.
Recorded: TypeAlias = dict[str, list[str]]

# What messages call each definition.
SUBJECTS = {
    "transform": "The transform hook",
    "source": "The source method",
    "features": "A connector in features",
    "class": "The builder's OPTIONS or URLS",
}


def digest_definitions(
    hooks: Mapping[str, Callable[..., Any]],
    options: Options,
    class_options: Mapping[str, Any],
    urls: Mapping[str, str],
) -> dict[str, str]:
    """Returns a digest for each of the `SUBJECTS` that a builder has.

    Args:
        hooks: The methods that its class overrides, by their names.
        options: The options of its build.
        class_options: Its `OPTIONS`.
        urls: Its `URLS`.
    """
    definitions: dict[str, Any] = dict(hooks)
    if connectors := list(declared_connectors(options)):
        definitions["features"] = [(type(each), _settings_of(each)) for each in connectors]
    if class_options or urls:
        definitions["class"] = [recorded_values(class_options), dict(urls)]
    return _digest_each(definitions)


def digest_generators(builder: tfds.core.GeneratorBasedBuilder) -> dict[str, str]:
    """Returns a digest of each method that makes the examples of a generator's builder."""
    names = ("_split_generators", "_generate_examples")
    return _digest_each({name: getattr(builder, name) for name in names})


def _digest_each(definitions: dict[str, Any]) -> dict[str, str]:
    python = sys.implementation.cache_tag
    return {name: f"{python}:{digest_code(value)}" for name, value in definitions.items()}


def record(*digests: dict[str, str]) -> Recorded:
    """Merges the digests that were taken before and after a build."""
    return {name: sorted({each[name] for each in digests}) for name in digests[0]}


def has_changed(name: str, recorded: Recorded | None, current: dict[str, str]) -> bool | None:
    """Tells whether a definition differs from a manifest's record, or None if nobody can tell."""
    if recorded is None:
        return None if name in current else False
    if name not in recorded or name not in current:
        return name in recorded or name in current
    # Each version of Python compiles the same code in its own way.
    if recorded[name][0].rpartition(":")[0] != current[name].rpartition(":")[0]:
        return None
    return current[name] not in recorded[name]


def declared_connectors(options: Options) -> Iterator[Feature]:
    """Yields the TFDS connectors in the `features` option, from within lists and records too."""
    return connectors_in(options.features or {})


def connectors_in(spec: Any) -> Iterator[Feature]:
    """Yields the connectors of a type that are neither lists nor records."""
    if isinstance(spec, Mapping) or is_record(spec):
        for part in spec.values():
            yield from connectors_in(part)
    elif isinstance(spec, list):
        for part in spec:
            yield from connectors_in(part)
    elif is_sequence(spec):
        yield from connectors_in(spec.feature)
    elif isinstance(spec, tfds.features.FeatureConnector):
        yield spec


def _settings_of(connector: Feature) -> str:
    """Returns a connector's settings, of which its repr leaves some out."""
    try:
        return json.dumps(connector.to_json(), sort_keys=True)
    except (NotImplementedError, TypeError, ValueError):
        return repr(connector)
