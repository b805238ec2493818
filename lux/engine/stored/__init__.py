"""Find, read, verify and clean up the runs in a state folder."""
