"""The documents suite: document vectors, their speed, and reduced model files."""
