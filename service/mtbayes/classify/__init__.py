"""Classifiers for related tasks. Arrays in, dataclasses out."""
