"""Reading imagery as users save it."""
