"""Benchmarks and accuracy runs. They are not part of the installed package."""
