"""From a corpus to the batches that a network takes."""
