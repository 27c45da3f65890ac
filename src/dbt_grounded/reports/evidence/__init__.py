"""Sealed runs: `seal` and `integrity` know only files; `bundle`, `replay` and `witness` know the gate."""
