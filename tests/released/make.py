"""Writes datasets/ and api.json with whichever shardsmith is imported. See README.md."""

import json
from pathlib import Path

import api

import shardsmith

FOLDER = Path(__file__).resolve().parent

for recipe in sorted(FOLDER.glob("recipes/*.toml")):
    if not (FOLDER / "datasets" / recipe.stem).exists():
        builder = shardsmith.build(recipe, data_dir=FOLDER / "datasets")
        manifest = Path(builder.data_dir, "manifest.json")
        manifest.write_text(manifest.read_text().replace(str(FOLDER), "/RELEASED"))

lines = [f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in api.describe().items()]
(FOLDER / "api.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
