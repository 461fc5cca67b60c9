"""Linear classifiers over hashed n-grams, and how one is shrunk to a byte budget."""
