"""Seeded workloads that run shardsmith and its peers side by side. See docs/benchmarks.md."""
