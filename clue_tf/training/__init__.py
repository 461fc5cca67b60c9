"""The pipeline of stages, and the public ways to train."""
