"""Proves that a register engine's object code makes public only what its contract allows.

It reads objdump's listing of a built file and knows nothing of the generator. contract.py and
conventions.py say what is proved, and flow.py says how.
"""
