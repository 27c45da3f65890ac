"""Works out which input columns an expression's value comes from."""
