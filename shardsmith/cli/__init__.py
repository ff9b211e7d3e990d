"""Implements the `shardsmith` command. A subcommand's docstring is its line in `--help`."""
