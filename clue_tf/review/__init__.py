"""Keeping a model and its labels good: audit, suggest, compare and calibrate."""
