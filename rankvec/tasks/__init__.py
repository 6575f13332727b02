"""The implementations of the commands other than training and evaluation."""
