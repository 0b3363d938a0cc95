"""For the authors of plugins: a package to start from, and a test of the contract."""
