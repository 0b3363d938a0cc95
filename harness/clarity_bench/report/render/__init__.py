"""How a table or a figure looks in each format."""
