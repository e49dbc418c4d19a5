# SPDX-License-Identifier: MIT
"""What only AVX-512 can write: masks, broadcasts and the upper sixteen registers."""

from collections.abc import Sequence

from generator.assembler import word, x86


def only(mask: str, register: str) -> str:
    """A destination whose other lanes keep their value."""
    return f"{register}{{{mask}}}"


def else_zero(mask: str, register: str) -> str:
    """A destination whose other lanes become zero."""
    return f"{register}{{{mask}}}{{z}}"


def splat(value: int) -> str:
    """A last operand with this value in every lane."""
    return word(value) + "{1to8}"


def clear(*registers: str) -> None:
    for register in registers:
        x86.vpxorq(register, register, register)


def move(targets: Sequence[str], sources: Sequence[str]) -> None:
    for target, source in zip(targets, sources, strict=True):
        x86.vmovdqa64(target, source)
