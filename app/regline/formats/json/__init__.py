"""JSON in and out, without a Python object for each number."""
