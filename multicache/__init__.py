"""Semantic caching of model answers."""
