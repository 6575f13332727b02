"""Divides training between threads and between processes."""
