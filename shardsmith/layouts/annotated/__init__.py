"""Joins annotation files of any format with their images, and checks them."""
