"""Checks that the register engine's object code keeps its secrets in registers.

It reads objdump's listing of a built file and knows nothing of the generator. Start at flow.py.
"""
