"""Find the sentences and figures in an answer."""
