"""Real engines judge the analysis: `python -m tests.oracle --help`."""
