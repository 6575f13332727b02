"""Standalone suites, each of which measures one property and prints one table."""
