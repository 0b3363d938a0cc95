"""The Python call of each command, in a file of its name."""
