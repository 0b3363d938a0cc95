"""What is shown: a view for each command, as tables, figures and JSON."""
