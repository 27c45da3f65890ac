"""What the analysis keeps track of: one script, one query's scope and one expression's value."""
