"""Converts arrays to bytes and back, with one module for each file format."""
