"""What a release wrote and offered, which every later one must honour. See README.md."""
