"""The command line: parses flags and prints. Modules here import NumPy only once their command runs."""
