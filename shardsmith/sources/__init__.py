"""Lists the files of a source, and reads them as rows or as features."""
