"""Users' files as rows of text, and back."""
