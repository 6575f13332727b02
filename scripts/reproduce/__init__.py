"""Repeats the experiments of the OptRank and Zolu papers, and writes their tables and plots."""
