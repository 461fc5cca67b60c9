"""`discover`: finding the groups among texts that have no labels."""
