"""Asks the warehouse about its tables, and keeps the record of what builds wrote into them."""
