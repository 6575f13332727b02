"""WordRank, a baseline that trains on co-occurrence counts with a separate kernel."""
