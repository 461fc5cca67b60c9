"""Prediction in NumPy, without TensorFlow."""
