"""Every link in the manual resolves, and so does every path by which other files name a page."""

import re
import subprocess
from pathlib import Path

import pytest

THIS_FILE = Path(__file__).resolve()
ROOT = THIS_FILE.parents[2]

CODE_BLOCK = re.compile(r"^```.*?^```", re.M | re.S)
HEADING = re.compile(r"^#+ (.*)", re.M)
RELATIVE_LINK = re.compile(r"\]\((?!\w+:)([^)]+)\)")
# A page is named from the top of the tree, as installed, or from docs/ by a test that reads it.
MENTION = re.compile(
    r'(?:(?<![\w/.-])docs/|/share/doc/pudica/|"(?=[\w-]+/[\w-]+\.md")(?!docs/))'
    r"([\w/.#-]*\w)"
)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = HEADING.findall(prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(target, folder, page=None):
    path, _, anchor = target.partition("#")
    file = folder / path if path else page
    return file.exists() and (not anchor or anchor in anchors(file))


def broken(root, names):
    found = []
    for name in names:
        file = root / name
        if file.suffix == ".md":
            links = RELATIVE_LINK.findall(prose(file))
            found += [(name, link) for link in links if not resolves(link, file.parent, file)]
        paths = MENTION.findall(file.read_text(errors="replace"))
        found += [(name, path) for path in paths if not resolves(path, root / "docs")]
    return found


def test_every_link_and_mention_resolves():
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the source is no git repository")
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    # This file's control names pages that do not exist.
    names = [n for n in listing.split("\0") if (ROOT / n).is_file() and ROOT / n != THIS_FILE]
    assert "docs/README.md" in names
    assert broken(ROOT, names) == []


def test_the_control_is_caught(tmp_path):
    files = {
        "docs/guide/keys.md": "# A `key`'s life\n```sh\n# A comment\n```\n"
        "[good](#a-keys-life) [good](../../main.cc) [outside](https://example.org/gone)\n"
        "[bad](#a-comment) [bad](gone.md) [bad](keys.md#gone)\n",
        "main.cc": "// See docs/guide/keys.md#a-keys-life, tests/docs/other and docs/moved.md.\n",
        "manual.8": ".I /usr/share/doc/pudica/keys.md\n",
        "test.py": 'read("guide/keys.md", "docs/guide/keys.md", "guide/renamed.md")\n',
    }
    (tmp_path / "docs/guide").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert broken(tmp_path, files) == [
        ("docs/guide/keys.md", "#a-comment"),
        ("docs/guide/keys.md", "gone.md"),
        ("docs/guide/keys.md", "keys.md#gone"),
        ("main.cc", "moved.md"),
        ("manual.8", "keys.md"),
        ("test.py", "guide/renamed.md"),
    ]
