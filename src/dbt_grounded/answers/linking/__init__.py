"""Turn a sentence into terms: the rows, columns and figures that its words stand for in one table."""
