"""Measurements of yolo11-safm and mpes-yolo."""
