"""The asymptotic Bayes risk and what follows from it. Arrays in, dataclasses out."""
