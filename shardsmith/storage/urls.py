"""Joins and splits URLs as `pathlib` does local paths."""

import dataclasses

_ROOT_PARTS = 3  # "gs://bucket" splits into "gs:", "" and "bucket".


@dataclasses.dataclass(frozen=True)
class Url:
    """Has as much of a `Path` as builds use. `Path` itself would fold the two slashes into one."""

    text: str

    def __fspath__(self) -> str:
        return self.text

    def __str__(self) -> str:
        return self.text

    def __truediv__(self, name: str) -> "Url":
        return Url(f"{self.text.removesuffix('/')}/{name}")

    def absolute(self) -> "Url":
        return self

    @property
    def parts(self) -> list[str]:
        return self.text.rstrip("/").split("/")

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def parent(self) -> "Url":
        return Url("/".join(self.parts[:-1]))

    @property
    def parents(self) -> list["Url"]:
        """The folders above it, from the nearest up to the bucket."""
        lengths = reversed(range(_ROOT_PARTS, len(self.parts)))
        return [Url("/".join(self.parts[:length])) for length in lengths]
