"""The one definition of each request."""
