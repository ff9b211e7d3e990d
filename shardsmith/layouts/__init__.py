"""How the files of a source make examples: as rows of tables, as images, or as pairs."""
