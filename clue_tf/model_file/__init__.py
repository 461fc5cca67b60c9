"""The `.clue` file. docs/reference/file-format.md specifies it."""
