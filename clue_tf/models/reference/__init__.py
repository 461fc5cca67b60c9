"""The reference networks, which predict through Keras."""
