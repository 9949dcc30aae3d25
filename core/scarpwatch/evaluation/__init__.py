"""Scoring an exported model on labelled images, through the code that serves jobs."""
