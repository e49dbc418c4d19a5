"""The ways in which an engine can fail the checker."""

from enum import Enum
from typing import NamedTuple


class Rule(Enum):
    STORE = "a secret is stored"
    VERDICT = "a bit of a secret becomes public"
    CONVENTION = "the next instruction of the machine is handed the wrong registers"
    ADDRESS = "an address depends on a secret"
    MEMORY_MASK = "a memory operand's mask depends on a secret"
    BRANCH = "a branch depends on a secret"
    GENERAL_REGISTER = "a general register holds a secret that it may not"
    LEFT_BEHIND = "a secret is left at the end of the step"
    STRAY_STORE = "a store may change the stack, the program or a sealing"
    INSTRUCTION = "the checker does not understand this instruction"
    JUMP = "the checker does not understand this jump"


class Fault(NamedTuple):
    rule: Rule
    instruction: str
    detail: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.instruction, self.rule.value, self.detail)))
