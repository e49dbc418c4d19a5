# SPDX-License-Identifier: MIT
"""Writes the machine in AVX-512 assembly that stores no secret. Start at names.py."""
