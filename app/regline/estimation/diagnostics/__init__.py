"""What the data say of the line and of its assumptions."""
