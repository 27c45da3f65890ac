"""Reading and writing DataHub's file format."""
