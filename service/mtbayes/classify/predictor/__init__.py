"""What a fit stores and /predict runs: one transform of the rows, and a sum of terms that gives logits."""
