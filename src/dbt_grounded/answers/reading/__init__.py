"""Read sentences, words, numbers and dates. Knows nothing of tables."""
