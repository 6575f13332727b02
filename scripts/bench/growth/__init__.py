"""The `growth` suite: the time and peak memory of every command and Python call at three input sizes."""
