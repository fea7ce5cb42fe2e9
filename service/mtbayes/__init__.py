"""The Bayes risk of multitask learning, and classifiers that reach it."""

__version__ = "0.1.0"
