"""What every other folder builds on: batches, tasks, findings, kernels and Arrow helpers."""
