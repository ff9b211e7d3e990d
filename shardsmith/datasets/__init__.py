"""The catalog: one folder for each dataset. Importing this package registers them with TFDS."""

import importlib
import pkgutil

# The builder class of each dataset, by the dataset's name.
CATALOG = {
    name: importlib.import_module(f"{__name__}.{name}.{name}_dataset_builder").Builder
    for _, name, is_folder in pkgutil.iter_modules(__path__)
    if is_folder
}

importlib.import_module(f"{__name__}.collection")  # Last, since it reads CATALOG.
