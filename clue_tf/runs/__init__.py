"""The run folder: reserving it, filling it and reading it. docs/file-format.md lists its files."""
