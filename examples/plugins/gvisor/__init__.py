"""A provider plugin on gVisor; main.py is its entry."""
