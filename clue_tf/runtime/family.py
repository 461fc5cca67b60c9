"""Only so that a model that the first release pickled can be unpickled."""


class WithLinearPath:
    """Such a pickle names this class. `Classifier` discards the object, and builds its own."""
