"""Divides rows by rules that must see them all first: `stratify` and `split_order`."""
