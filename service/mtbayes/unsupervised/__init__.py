"""Clustering, dimension reduction and the test for structure. Arrays in, dataclasses out."""
