"""Decide plain English sentences without a language model."""
