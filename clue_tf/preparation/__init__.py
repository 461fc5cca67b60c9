"""From a source to a corpus: split, tokenized once, and with its vocabulary."""
