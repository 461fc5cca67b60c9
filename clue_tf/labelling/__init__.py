"""`clue-tf label`: a local page on which the user labels texts, helped by a model."""
