"""Filters that turn raw text, event tables and edge lists into lines of tokens."""
