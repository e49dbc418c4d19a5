"""What the instructions that the checker understands read and write. It refuses all others.

Each takes the same time whatever its data, which is why division and floating point are absent.
"""

import re
from functools import cache
from typing import NamedTuple


class Effect(NamedTuple):
    """Every instruction reads all its operands after the first."""

    reads_first: bool = False
    writes_first: bool = False
    reads_flags: bool = False
    writes_flags: bool = False
    keeps_flags: bool = False  # some stay as they were, or may
    is_mulx: bool = False  # it reads RDX, and writes its second operand too
    keeps_upper: bool = False  # SSE: a vector's bits from 128 on stay as they are


REPLACES = Effect(writes_first=True)
UPDATES = Effect(reads_first=True, writes_first=True)
COMPARES = Effect(reads_first=True, writes_flags=True)

CONDITION = "n?(?:[abglczsop]|[abgl]?e)"
SHAPE = "(?:32x[248]|64x[24]|128)"

_EFFECTS = {
    # General registers
    "mov|movabs|movzx|movsx|movsxd|lea|pop": REPLACES,
    "push": Effect(reads_first=True),
    "not": UPDATES,
    "add|sub|and|or|xor|neg": UPDATES._replace(writes_flags=True),
    "inc|dec|shl|shr|sar|rol|ror|imul|bzhi": UPDATES._replace(writes_flags=True, keeps_flags=True),
    "adc|sbb": UPDATES._replace(reads_flags=True, writes_flags=True),
    "adcx|adox": UPDATES._replace(reads_flags=True, writes_flags=True, keeps_flags=True),
    "mulx": REPLACES._replace(is_mulx=True),
    "shlx|shrx|rorx": REPLACES,
    "cmp|test": COMPARES,
    "bt": COMPARES._replace(keeps_flags=True),
    f"set{CONDITION}": REPLACES._replace(reads_flags=True),
    f"cmov{CONDITION}": UPDATES._replace(reads_flags=True),
    # Masks
    "k(?:mov|not|and|andn|or|xor|xnor|add|shiftl|shiftr)[bwdq]": REPLACES,
    "k(?:or)?test[bwdq]|vptest": COMPARES,
    "vpcmp(?:n?(?:eq|lt|le)|gt)?u?[bwdq]|vptestn?m[bwdq]|vpmov(?:m2[bwdq]|[bwdq]2m)": REPLACES,
    # Vectors
    "vmov[dq]|vmovdq[au](?:8|16|32|64)?|vpmovzx[bwd][wdq]|vpextr[bwdq]|vpinsr[bwdq]": REPLACES,
    f"vpbroadcast[bwdq]|v(?:broadcast|insert|extract|shuf)i{SHAPE}": REPLACES,
    "vp(?:add|sub)[bwdq]|vp(?:and|andn|or|xor)[dq]?|vpmuludq|vpmullq|vpmovmskb": REPLACES,
    "vps(?:ll|rl|ra)v?[wdq]|vps(?:ll|rl)dq|vpro[lr]v?[dq]|vpmultishiftqb": REPLACES,
    "vperm[bwdq]|vpshuf[bd]|valign[dq]|vpalignr|vpunpck[lh]q?dq|vpblendm[bwdq]": REPLACES,
    "vperm2i128|vpblendd": REPLACES,
    "vpternlog[dq]|vpmadd52[lh]uq|vperm[it]2[bwdq]|vpgather[dq]{2}": UPDATES,
    "vaesenc|vaesenclast": REPLACES,
    # SSE, in which the master key travels
    "movq|movq2dq|movdq2q": REPLACES._replace(keeps_upper=True),
    "pextrq|pinsrq|punpcklqdq|psrldq|pxor": UPDATES._replace(keeps_upper=True),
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
