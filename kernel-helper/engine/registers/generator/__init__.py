# SPDX-License-Identifier: MIT
"""Writes the machine of machine.h in AVX-512 assembly that stores no secret. Start at names.py."""
