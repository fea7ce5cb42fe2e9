"""Each module here is one learner: a function from `Inputs` to `Candidates`. `fitting` lists them."""
