"""A small language model run inside this process, with no key and no server."""
