"""The public datasets as a TFDS collection: `tfds.dataset_collection("shardsmith_public")`."""

from collections.abc import Mapping

from tensorflow_datasets.core import dataset_collection_builder, naming

from shardsmith.datasets import CATALOG

_FIRST_SIX = frozenset(
    {"banking77", "country_flags", "csabstruct", "grocery_store"}
    | {"landslide_grids", "quickdraw_strokes"}
)


class ShardsmithPublic(dataset_collection_builder.DatasetCollection):
    """Collects the datasets of the catalog that have a licence, which are the public ones."""

    @property
    def info(self) -> dataset_collection_builder.DatasetCollectionInfo:
        return dataset_collection_builder.DatasetCollectionInfo(
            name="shardsmith_public",
            description="Small public datasets of text, sequences, images, grids and audio.",
            release_notes={
                "1.0.0": "Six datasets.",
                "1.1.0": "Adds blood_cell_boxes.",
                "1.2.0": "Adds tagged text, audio, climate grids and time series.",
            },
        )

    @property
    def datasets(self) -> Mapping[str, Mapping[str, naming.DatasetReference]]:
        public = {
            name: f"{name}:{builder.VERSION}"
            for name, builder in CATALOG.items()
            if builder.LICENSE
        }
        members = {"1.0.0": _FIRST_SIX, "1.1.0": _FIRST_SIX | {"blood_cell_boxes"}, "1.2.0": public}
        return {
            release: naming.references_for({name: public[name] for name in sorted(names)})
            for release, names in members.items()
        }
