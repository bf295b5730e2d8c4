"""Regline: linear regression with one regressor, as a REST service."""

__version__ = "2.0.0"
