"""The registered datasets. Importing this package makes them known to TFDS."""

import importlib
import pkgutil

CATALOG = {
    name: importlib.import_module(f"{__name__}.{name}.{name}_dataset_builder").Builder
    for _, name, is_folder in pkgutil.iter_modules(__path__)
    if is_folder
}

importlib.import_module(f"{__name__}.collection")
