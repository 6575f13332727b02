"""Locations, input streams, atomic writes and delimited tables."""
