"""Labelling many rows: into a file, in several processes, or on a Spark cluster."""
