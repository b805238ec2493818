"""Read a campaign, make its live parts, name its run, and keep a snapshot of it."""
