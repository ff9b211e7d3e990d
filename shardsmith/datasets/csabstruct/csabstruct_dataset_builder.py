"""CSAbstruct, by the Allen Institute for AI."""

from shardsmith.builders.kinds import TableBuilder
from shardsmith.checksums import pinned_urls


class Builder(TableBuilder):
    """Abstracts of computer science papers, with a role for each sentence."""

    HOMEPAGE = "https://github.com/allenai/sequential_sentence_classification"
    LICENSE = "Apache-2.0 (the repository's; the data has none of its own)"
    URLS = pinned_urls("csabstruct")
    OPTIONS = {
        "columns": ["sentences", "labels", "confs"],
        "supervised_keys": ("sentences", "labels"),
    }
