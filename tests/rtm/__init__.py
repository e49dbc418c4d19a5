"""Transactions: a model of RTM, the tests that run under it, and those for real hardware."""
