"""A relation in, a dataset with its columns and labels out. The only layer that knows URNs."""
