"""The contract of a system, the hooks, and the registry of installed systems."""
