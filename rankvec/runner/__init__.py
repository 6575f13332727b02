"""Runs a training from its options to its output files, for the command line, the launchers and Python."""
