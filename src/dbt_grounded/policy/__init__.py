"""Decides what a finding counts for: severities, `allow` and the baseline."""
