"""The API's definition is its own reference, so it has to stay complete."""

import re

from support.api import ROOT, SERVICE


def test_every_call_is_described_with_its_role():
    text = (ROOT / "proto/pudica/v1/pudica.proto").read_text()
    comments = {name: words for words, name in re.findall(r"((?: *//.*\n)+) *rpc (\w+)", text)}
    assert sorted(comments) == sorted(method.name for method in SERVICE.methods)
    assert [name for name, words in comments.items() if "Role:" not in words] == []
