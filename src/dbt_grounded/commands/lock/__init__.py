"""The lock: a file of verdicts and fingerprints, which the dbt package enforces where no plugin runs."""
