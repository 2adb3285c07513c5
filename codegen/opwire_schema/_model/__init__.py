"""A checked schema: what its values are, and the encoding of each."""
