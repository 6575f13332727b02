"""What an objective and an optimizer compute for the kernels: weights, distributions and learning rates."""
