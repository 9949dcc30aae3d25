"""Exported models: their manifests, their store, and running them."""
