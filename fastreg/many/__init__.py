"""Thousands to millions of regressions in one call."""
