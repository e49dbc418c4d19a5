"""Includes go one way, and the check catches each kind of violation."""

from pathlib import Path

import pytest

from layout.includes import sources_in, violations

SOURCES = sources_in(Path(__file__).parents[2])


def test_includes_go_one_way():
    assert violations(SOURCES) == []


@pytest.mark.parametrize(
    ("path", "included", "complaint"),
    [
        ("daemon/keys/catalog.cc", '"policy/quotas.h"', "above it"),
        ("daemon/shared/base/text.cc", "<signer/signer.h>", "above it"),
        ("kernel-helper/engine/machine/new.c", '"../engine.h"', "above it"),
        ("clients/pkcs11/token/token.cc", '"keys/key.h"', "closed to it"),
        ("clients/cli/keys/key_view.cc", '"unseal/slot.h"', "closed to it"),
        ("clients/cli/store/seal_commands.cc", '"store/store.h"', "closed to it"),
        ("daemon/api/store_calls.cc", '"store/store.h"', "closed to it"),
        ("daemon/policy/caller.cc", '"policy/quotas.h"', "include each other"),
        ("daemon/new/new.cc", '"node.h"', "in no layer"),
    ],
)
def test_a_planted_violation_is_caught(path, included, complaint):
    planted = {**SOURCES, path: SOURCES.get(path, "") + f"#include {included}\n"}
    assert any(complaint in found for found in violations(planted))
