"""The checks as services. Each server needs an extra of its own, so nothing is imported here."""
