"""From a declaration to examples, with the gold kept apart from them."""
