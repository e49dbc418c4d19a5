"""What the instructions that the checker understands read and write. It refuses all others.

Each takes the same time whatever its data, which is why division and floating point are absent.
"""

import re
from enum import Flag, auto
from functools import cache


class Effect(Flag):
    """Every instruction reads all its operands after the first."""

    NONE = 0
    READS_FIRST = auto()
    WRITES_FIRST = auto()
    READS_FLAGS = auto()
    WRITES_FLAGS = auto()
    ZERO_IF_SAME = auto()  # equal sources give a constant
    KEEPS_UPPER = auto()  # SSE: a vector's bits from 128 on stay as they are
    AES = auto()
    LAST_ROUND = auto()
    ADDRESS_ONLY = auto()


REPLACES = Effect.WRITES_FIRST
UPDATES = Effect.READS_FIRST | Effect.WRITES_FIRST
COMPARES = Effect.READS_FIRST | Effect.WRITES_FLAGS
# Some flags stay as they were, or may.
CHANGES_SOME_FLAGS = Effect.READS_FLAGS | Effect.WRITES_FLAGS

CONDITION = "n?(?:[abglczsop]|[abgl]?e)"
SHAPE = "(?:32x[248]|64x[24]|128)"

_EFFECTS = {
    # General registers
    "mov|movabs|movzx|movsx|movsxd|pop": REPLACES,
    "lea": REPLACES | Effect.ADDRESS_ONLY,
    "push": Effect.READS_FIRST,
    "not": UPDATES,
    "add|sub|and|or|neg": UPDATES | Effect.WRITES_FLAGS,
    "xor": UPDATES | Effect.WRITES_FLAGS | Effect.ZERO_IF_SAME,
    "inc|dec|shl|shr|sar|rol|ror|imul|adc|sbb|bzhi": UPDATES | CHANGES_SOME_FLAGS,
    "shlx|shrx|rorx": REPLACES,
    "cmp|test": COMPARES,
    "bt": COMPARES | CHANGES_SOME_FLAGS,
    f"set{CONDITION}": REPLACES | Effect.READS_FLAGS,
    f"cmov{CONDITION}": UPDATES | Effect.READS_FLAGS,
    # Masks
    "k(?:mov|not|and|andn|or|xnor|add|shiftl|shiftr)[bwdq]": REPLACES,
    "kxor[bwdq]": REPLACES | Effect.ZERO_IF_SAME,
    "k(?:or)?test[bwdq]|vptest": COMPARES,
    "vpcmp(?:n?(?:eq|lt|le)|gt)?u?[bwdq]|vptestn?m[bwdq]|vpmov(?:m2[bwdq]|[bwdq]2m)": REPLACES,
    # Vectors
    "vmov[dq]|vmovdq[au](?:8|16|32|64)?|vpmovzx[bwd][wdq]|vpextr[bwdq]|vpinsr[bwdq]": REPLACES,
    f"vpbroadcast[bwdq]|v(?:broadcast|insert|extract|shuf)i{SHAPE}": REPLACES,
    "vp(?:add|sub)[bwdq]|vp(?:and|andn|or)[dq]?|vpmuludq|vpmullq|vpmovmskb": REPLACES,
    "vps(?:ll|rl|ra)v?[wdq]|vps(?:ll|rl)dq|vpro[lr]v?[dq]|vpmultishiftqb": REPLACES,
    "vperm[bwdq]|vpshuf[bd]|valign[dq]|vpalignr|vpunpck[lh]q?dq|vpblendm[bwdq]": REPLACES,
    "vpxor[dq]?": REPLACES | Effect.ZERO_IF_SAME,
    "vpternlog[dq]|vpmadd52[lh]uq|vperm[it]2[bwdq]|vpgather[dq]{2}": UPDATES,
    "vaesenc": REPLACES | Effect.AES,
    "vaesenclast": REPLACES | Effect.AES | Effect.LAST_ROUND,
    # SSE, in which the master key travels
    "movq|movq2dq|movdq2q": REPLACES | Effect.KEEPS_UPPER,
    "pextrq|pinsrq|punpcklqdq|psrldq": UPDATES | Effect.KEEPS_UPPER,
    "pxor": UPDATES | Effect.KEEPS_UPPER | Effect.ZERO_IF_SAME,
}
# With one operand, IMUL writes registers that it does not name.
_FEWEST_OPERANDS = {"imul": 2}


@cache
def effect_of(mnemonic: str, operand_count: int) -> Effect | None:
    if operand_count < _FEWEST_OPERANDS.get(mnemonic, 1):
        return None
    return next(
        (effect for names, effect in _EFFECTS.items() if re.fullmatch(names, mnemonic)), None
    )


@cache
def is_conditional_jump(mnemonic: str) -> bool:
    return bool(re.fullmatch(f"j{CONDITION}", mnemonic))
