"""Checks that rankvec's defaults score no lower than word2vec's method, on corpora of many kinds."""
