"""Reads Pascal VOC annotations: an XML file for each image."""
