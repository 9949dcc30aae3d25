"""Readers of label formats. Only `inventory` and `places` need a geospatial library."""
