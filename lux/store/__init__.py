"""Results, grades and blobs by content, in SQLite."""
