"""Holds every rule that makes a label, names its classes or numbers them."""
