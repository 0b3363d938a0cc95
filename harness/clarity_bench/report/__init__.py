"""What is shown of runs and data: tables for people, and JSON for programs."""
