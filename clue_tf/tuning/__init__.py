"""Searching over settings with Keras Tuner."""
