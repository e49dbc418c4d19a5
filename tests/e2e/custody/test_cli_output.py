"""What the CLI writes: others' text cannot drive a terminal, and no half-written file is left."""

import contextlib
import json
import signal
import subprocess
from pathlib import Path

import pytest
from support.daemon import PUDICA, wait_for

HOSTILE = "é\u202e\u2066\u2028\x9b\x7f"
# Without /proc an unnamed file cannot be linked, so it gets a name, as it does on NFS.
NO_PROC = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
NO_PROC += ['mount -t tmpfs none /proc && exec "$@"', "sh"]


def is_harmless(output):
    return not set(output.decode()) & set(HOSTILE[1:])


def test_a_certificates_names_are_escaped_and_still_read_back(daemon, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-utf8"]
    command += ["-subj", f"/CN={HOSTILE}", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    daemon.cli("key", "import", "named", key)
    daemon.cli("key", "set-chain", "named", certificate)
    output = daemon.cli("--json", "key", "chain", "named").stdout
    assert is_harmless(output) and "é".encode() in output
    assert json.loads(output)[0]["subject"].startswith("CN=" + HOSTILE[:-1])


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_path_is_escaped(tmp_path, flags):
    folder = tmp_path / HOSTILE
    for words in (["init", folder], ["issue", folder, "web"], ["revoke", folder, "web"]):
        result = subprocess.run([PUDICA, *flags, "ca", *words], capture_output=True, check=True)
        assert result.stdout and is_harmless(result.stdout + result.stderr)


@pytest.fixture(params=["unnamed", "named"])
def prefix(request):
    if request.param == "unnamed":
        return []
    if subprocess.run([*NO_PROC, PUDICA, "--version"], capture_output=True).returncode != 0:
        pytest.skip("pudica cannot be run without /proc here")
    return NO_PROC


def test_a_file_that_cannot_be_finished_leaves_nothing(daemon, tmp_path, prefix):
    backup = tmp_path / "backup"
    subprocess.run([*prefix, PUDICA, "backup", backup], env=daemon.env, check=True)
    before = backup.read_bytes()
    for words in (["backup", "--force", backup], ["ca", "init", tmp_path]):
        command = ["prlimit", "--fsize=100", *prefix, PUDICA, *words]
        result = subprocess.run(command, env=daemon.env, capture_output=True, text=True)
        assert result.returncode == 1 and "too large" in result.stderr, result
        assert list(filter(Path.is_file, tmp_path.rglob("*"))) == [backup]
        assert backup.read_bytes() == before


def test_a_signal_leaves_nothing(daemon, tmp_path, prefix):
    def is_writing(process):
        if prefix:  # An unnamed file is open for a moment before the named one.
            return any(tmp_path.iterdir())
        with contextlib.suppress(FileNotFoundError):  # The loader opens and closes many files.
            links = Path(f"/proc/{process.pid}/fd").iterdir()
            return any(link.readlink().is_relative_to(tmp_path) for link in links)

    signals = [signal.SIGTERM, signal.SIGPIPE]
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        for how in signals if prefix else [*signals, signal.SIGKILL]:
            command = [*prefix, PUDICA, "backup", "--timeout", "600", tmp_path / "backup"]
            with subprocess.Popen(command, env=daemon.env) as process:
                wait_for(lambda: is_writing(process), "the file")
                assert len(list(tmp_path.iterdir())) == bool(prefix)
                process.send_signal(how)
                assert process.wait(60) == -how
            assert not list(tmp_path.iterdir())
    finally:
        daemon.process.send_signal(signal.SIGCONT)
