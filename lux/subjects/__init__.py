"""The files being tuned, and immutable candidate versions of them."""
