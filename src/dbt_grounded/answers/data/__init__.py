"""Find the results that an answer should rest on."""
