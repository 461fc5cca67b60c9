"""The public ways to train: into a run folder, or with Keras's own `fit`."""
