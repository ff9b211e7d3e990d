"""Runs shardsmith and its peers side by side on seeded inputs. See docs/benchmarks.md.

A job imports its libraries itself, so that each contender's process holds only its own.
"""
