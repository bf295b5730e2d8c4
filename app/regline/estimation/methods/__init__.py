"""The ways to fit a line, and to use one."""
