# SPDX-License-Identifier: MIT
"""Writes the machine in AVX2 and ADX assembly that stores no secret. Start at names.py."""
