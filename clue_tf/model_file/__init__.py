"""The `.clue` file. docs/file-format.md specifies it."""
