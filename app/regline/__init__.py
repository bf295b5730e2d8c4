"""Regline: linear regression with one regressor, as a REST service."""

__version__ = "1.0.0"
