"""Landslide detection for satellite and aerial imagery."""
