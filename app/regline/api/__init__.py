"""What is served: the routes, their requests and the OpenAPI document."""
