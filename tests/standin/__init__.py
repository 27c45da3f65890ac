"""A stand-in for a DataHub server: real HTTP on loopback, over a dictionary of aspects."""
