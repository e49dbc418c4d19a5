"""Tests that read memory, and find no secret in it."""
