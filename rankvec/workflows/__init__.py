"""Jobs that train several times on a corpus that is read once."""
