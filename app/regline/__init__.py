"""Regline: linear regression with one regressor, as a REST service."""

__version__ = "3.0.0"
