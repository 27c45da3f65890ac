"""The lock: verdicts bound to fingerprints, for the dbt package to enforce where no plugin runs."""
