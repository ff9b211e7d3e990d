"""The public datasets as a TFDS collection: `tfds.dataset_collection("shardsmith_public")`."""

from typing import Any

from tensorflow_datasets.core import dataset_collection_builder, naming

from shardsmith.datasets import CATALOG


class ShardsmithPublic(dataset_collection_builder.DatasetCollection):
    @property
    def info(self) -> Any:
        return dataset_collection_builder.DatasetCollectionInfo(
            name="shardsmith_public",
            description="Small public datasets of text, sequences, images and grids.",
            release_notes={"1.0.0": "Six datasets."},
        )

    @property
    def datasets(self) -> Any:
        public = {name: f"{name}:{cls.VERSION}" for name, cls in CATALOG.items() if cls.LICENSE}
        return {"1.0.0": naming.references_for(public)}
