"""Files in, and reports and plots out."""
