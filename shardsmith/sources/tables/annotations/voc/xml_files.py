"""Parses Pascal VOC's XML files, without expanding entities."""

import collections
import math
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.errors import Problem, ProblemKind, UnreadableFile, short_repr
from shardsmith.sources.listing import SourceFile

FLAGS = ("difficult", "truncated", "occluded")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_READ_TAGS = frozenset({"name", "bndbox", "pose", *FLAGS})
_TRUTHS = dict.fromkeys(("1", "true", "yes"), True)
_TRUTHS |= dict.fromkeys(("0", "false", "no", "", "unspecified"), False)
_IMAGES = pa.schema(
    {"filename": arrays.TEXT, "width": pa.int64(), "height": pa.int64(), "is_faulty": pa.bool_()}
)
_OBJECTS = pa.schema(
    {
        "image": pa.int64(),
        "box": pa.list_(pa.float64(), 4),
        "label": arrays.TEXT,
        "id": pa.int64(),
        "pose": arrays.TEXT,
        **dict.fromkeys(FLAGS, pa.bool_()),
    }
)
_MAX_SIDE = 2**31


class ParsedXml(NamedTuple):
    """Holds what some XML files say.

    Attributes:
        images: A row for each file.
        objects: Their objects. A flag or a pose is null where it is not stated.
        problems: What is wrong with the files that are faulty.
        unread_tags: How often objects have each element that is not read, such as `part`.
    """

    images: pa.Table
    objects: pa.Table
    problems: list[Problem]
    unread_tags: collections.Counter[str]


def parse_xml(
    encoding: str, files: Sequence[SourceFile], contents: list[bytes], first: int
) -> ParsedXml:
    """Parses files, which are numbered from `first`."""
    images, objects, problems = [], [], []
    unread_tags: collections.Counter[str] = collections.Counter()
    for number, (file, content) in enumerate(zip(files, contents, strict=True), first):
        image: dict[str, Any] = {"is_faulty": True}
        images.append(image)
        try:
            root = _root_of(content, encoding)
            image["filename"] = (root.findtext("filename") or "").strip()
            image["width"], image["height"] = _side(root, "width"), _side(root, "height")
            elements = list(root.iter("object"))
            objects += [_object(each, number, place) for place, each in enumerate(elements, 1)]
        except ElementTree.ParseError as error:
            reason = f"this is not sound XML: {expat.ErrorString(error.code)}. Mend it"
            reason += "." if content.isascii() else ", or set encoding to what it was saved in."
            line = error.position[0]
            problems.append(Problem(file.name, reason, line, kind=ProblemKind.BAD_FILE))
        except UnreadableFile as error:
            problems.append(Problem(file.name, str(error), kind=ProblemKind.BAD_FILE))
        else:
            image["is_faulty"] = False
            unread_tags.update(
                child.tag for each in elements for child in each if child.tag not in _READ_TAGS
            )
    return ParsedXml(
        pa.Table.from_pylist(images, _IMAGES),
        pa.Table.from_pylist(objects, _OBJECTS),
        problems,
        unread_tags,
    )


def _root_of(content: bytes, encoding: str) -> Element:
    """Parses a document in the encoding that it declares, unless the user has set another."""
    try:
        text = None if encoding in ("utf-8", "utf-8-sig") else content.decode(encoding)
        # Without its zero bytes, UTF-16 spells this as every other encoding that Expat reads.
        if b"<!ENTITY" in (text.encode() if text else content).replace(b"\0", b""):
            raise UnreadableFile("it declares entities, which are never expanded. Write them out.")
        root = ElementTree.fromstring(text.lstrip() if text else content.lstrip())
    except (ValueError, LookupError) as error:
        reason = f"it cannot be decoded ({error}). Set encoding to what it was saved in."
        raise UnreadableFile(reason) from None
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    if root.tag != "annotation":
        raise UnreadableFile(f"it starts with {short_repr(root.tag)}, and not VOC's <annotation>.")
    return root


def _side(root: Element, name: str) -> int | None:
    """Returns the stated width or height. Tools that do not know it write 0, or nothing."""
    size = root.find("size")
    if size is None or not (size.findtext(name) or "").strip():
        return None
    side = _number(size, name, "the size")
    return round(side) if 0 < side < _MAX_SIDE else None


def _object(element: Element, image: int, place: int) -> dict[str, Any]:
    """Reads an object's own elements. Its parts, such as a head, have names and boxes too."""
    subject = f"object {place}"
    label, box = (element.findtext("name") or "").strip(), element.find("bndbox")
    if not label or box is None:
        raise UnreadableFile(f"{subject} has no <{'bndbox' if label else 'name'}>. Add it.")
    row = {
        "image": image,
        "box": [_number(box, corner, subject) for corner in _CORNERS],
        "label": label,
        "id": place,
        "pose": " ".join((element.findtext("pose") or "").split()) or None,
    }
    for flag in FLAGS:
        if (text := element.findtext(flag)) is not None:
            row[flag] = _TRUTHS.get(text.strip().lower())
            if row[flag] is None:
                raise UnreadableFile(f"{subject} has {short_repr(text)} for <{flag}>. Use 0 or 1.")
    return row


def _number(parent: Element, tag: str, subject: str) -> float:
    text = parent.findtext(tag) or ""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UnreadableFile(f"{subject} has {short_repr(text)} for <{tag}>. Write a number there.")
    return number
