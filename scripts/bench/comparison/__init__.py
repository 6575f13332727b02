"""Times rankvec and gensim in alternating runs, scores their vectors, and reports medians over the rounds."""
