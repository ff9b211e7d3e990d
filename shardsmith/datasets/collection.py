"""The public datasets as a TFDS collection: `tfds.dataset_collection("shardsmith_public")`."""

from collections.abc import Mapping

from tensorflow_datasets.core import dataset_collection_builder, naming

from shardsmith.datasets import CATALOG


class ShardsmithPublic(dataset_collection_builder.DatasetCollection):
    """Collects the datasets of the catalog that have a licence, which are the public ones."""

    @property
    def info(self) -> dataset_collection_builder.DatasetCollectionInfo:
        return dataset_collection_builder.DatasetCollectionInfo(
            name="shardsmith_public",
            description="Small public datasets of text, sequences, images and grids.",
            release_notes={"1.0.0": "Six datasets.", "1.1.0": "Adds blood_cell_boxes."},
        )

    @property
    def datasets(self) -> Mapping[str, Mapping[str, naming.DatasetReference]]:
        public = {
            name: f"{name}:{builder.VERSION}"
            for name, builder in CATALOG.items()
            if builder.LICENSE
        }
        first = {name: version for name, version in public.items() if name != "blood_cell_boxes"}
        return {"1.0.0": naming.references_for(first), "1.1.0": naming.references_for(public)}
