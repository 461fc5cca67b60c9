"""The run folder: reserving, filling and reading it. See docs/reference/file-format.md."""
