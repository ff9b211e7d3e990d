"""Packs short sequences into rows of one length."""
