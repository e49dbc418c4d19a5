# SPDX-License-Identifier: MIT
"""What the generators of the two register engines share."""
