"""From a source and settings to a run folder."""
