"""The registered datasets. Importing this package makes them known to TFDS."""

import importlib
import pkgutil

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)

for _name in NAMES:
    importlib.import_module(f"{__name__}.{_name}.{_name}_dataset_builder")
