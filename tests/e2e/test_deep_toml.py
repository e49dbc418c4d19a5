"""No TOML file, however deep, crashes a program that reads it."""

import os
import subprocess

import pytest
from support.daemon import BUILD, PUDICA, PUDICAD

# Each is below the 64 KiB that a client reads.
KEY = "a." * 30_000 + "b"
DEEP = {
    "key": f"{KEY} = 1",
    "quoted key": "'a' . \"b\"." * 5000 + "c = 1",
    "header": f"[{KEY}]",
    "list of tables": f"[[{KEY}]]",
    "lists": "a = " + "[" * 30_000 + "]" * 30_000,
    "inline tables": "a = " + "{a=" * 15_000 + "1" + "}" * 15_000,
    "keys in inline tables": "a = " + ("{" + "a." * 100 + "b=") * 250 + "1" + "}" * 250,
    "after an escaped quote": f'a = {{b = "\\"", {KEY} = 1}}',
    "after a literal backslash": f"a = {{b = '\\', {KEY} = 1}}",
    "after four quotes": f'a = {{b = """c"""", {KEY} = 1}}',
    "after a hash sign": f"a = {{b = '#', {KEY} = 1}}",
}
MODULE = BUILD / "lib/libpudica-pkcs11.so"


@pytest.mark.parametrize("kind", DEEP)
def test_every_reader_names_the_line(tmp_path, kind):
    path = tmp_path / "deep.toml"
    path.write_text("# it's deep\n" + DEEP[kind])
    env = {**os.environ, "PUDICA_CLIENT_CONFIG": str(path), "PUDICA_PKCS11_LOG": "stderr"}
    env["PUDICA_ENDPOINT"] = f"unix:{tmp_path}/nobody"
    for command in (
        [PUDICAD, "--check-config", "--config", path],
        [PUDICA, "status"],
        ["pkcs11-tool", "--module", MODULE, "--list-slots"],
    ):
        result = subprocess.run(command, capture_output=True, text=True, env=env)
        assert result.returncode == 1, result
        assert "2: a key, list or table is more than 8 levels deep" in result.stderr


def test_a_running_daemon_keeps_its_settings(start_daemon):
    daemon = start_daemon(config="")
    assert "8 levels deep" in daemon.reload("a." * 300_000 + "b = 1")
    assert daemon.api.GetStatus().serving


def test_dots_and_brackets_count_only_as_structure(tmp_path):
    name = "uri:" + "a.[{" * 20
    grant = f"{{identities = ['{name}', \"{name}\", '''{name}'''], keys = 'k', roles = 'use'}}"
    quota = "{keys = ['k'], rate = 1.5}"
    path = tmp_path / "c.toml"
    path.write_text(f"# {name}\ngrant = [{grant}]\nquota = [{', '.join([quota] * 20)}]")
    subprocess.run([PUDICAD, "--check-config", "--config", path], check=True)
