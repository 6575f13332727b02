"""Turns text into a vocabulary and a token cache of word ids."""
