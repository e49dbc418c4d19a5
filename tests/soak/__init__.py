"""Millions of operations through one daemon, while everything around them changes."""
