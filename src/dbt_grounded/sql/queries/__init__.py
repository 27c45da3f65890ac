"""Works out the columns that a query returns."""
