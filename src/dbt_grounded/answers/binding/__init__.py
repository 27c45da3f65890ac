"""Tie a figure, or a word such as `highest`, to its rows and its column."""
