"""What goes around `model.fit`: building, callbacks, the optimizer and devices."""
