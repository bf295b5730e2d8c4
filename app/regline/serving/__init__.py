"""How a route is served: from the bytes of a request to the bytes of its reply."""
