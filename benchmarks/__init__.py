"""Run each as `python -m benchmarks.<name>` from the top of the checkout."""
