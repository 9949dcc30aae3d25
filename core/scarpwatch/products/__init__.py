"""The files that a job delivers."""
