"""Forecasts of a series from its last reading."""
