"""The kernel: the line, its variance, and inference from them."""
