"""SQL and its inputs' columns in; references, output columns and what each is made of out."""
