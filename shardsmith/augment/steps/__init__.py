"""The steps that a `Compose` takes, and their base classes."""
