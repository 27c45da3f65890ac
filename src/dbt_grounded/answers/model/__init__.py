"""Have a language model translate an answer into checks."""
