"""Models, data sets, results and jobs, in a folder or a bucket. Everything belongs to an owner."""
