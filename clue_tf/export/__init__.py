"""Writing a model for other runtimes, and checking it in them."""
