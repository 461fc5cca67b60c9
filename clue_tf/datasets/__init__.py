"""Labelled texts from named data sets and users' files, and their splits."""
