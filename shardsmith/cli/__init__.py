"""The `shardsmith` command."""
