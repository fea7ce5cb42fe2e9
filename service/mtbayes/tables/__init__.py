"""From the bytes of a file to one Table type, and from a Table to the matrix that a model reads."""
