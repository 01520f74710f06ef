"""For writing plugins in Python."""
