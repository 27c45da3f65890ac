"""One file for each kind of calculation. Figures get `Reading`s; conclusions get a `Finding`."""
