"""Decides which example comes at each position, with no state but the position."""
