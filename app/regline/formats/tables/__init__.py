"""Files that hold a table."""
