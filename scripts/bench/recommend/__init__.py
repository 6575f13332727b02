"""Next-item recommendation beside its peers: accuracy, the next day's update, and speed."""
