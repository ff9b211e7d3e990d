"""Reads annotation files, which say what objects some images show."""
