"""What `cmake --install` and the packages put on a machine works there."""

import os
import re
import subprocess
import tempfile
import tomllib
from pathlib import Path

import pytest
from support.api import ROOT
from support.daemon import BUILD, PUDICAD, wait_for
from vm.debian_packages import output_of

UNITS = ["pudicad.service", "pudica-unseal.service"]
CONFIG = (ROOT / "deploy/pudicad.toml").read_text()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def assert_signs(prefix):
    """Away from the checkout, and with only the installed programs."""
    with tempfile.TemporaryDirectory(prefix="pudica-") as folder:
        log = Path(folder, "log")
        command = [prefix / "sbin/pudicad", "--dev", folder]
        with (
            log.open("w") as errors,
            subprocess.Popen(command, stderr=errors, cwd=folder) as daemon,
        ):
            try:
                wait_for(lambda: "ready on" in log.read_text(), "pudicad")
                pudica = [prefix / "bin/pudica", "--endpoint", f"unix:{folder}/pudica.sock"]
                output_of(*pudica, "key", "create", "k", "--type", "p256")
                Path(folder, "k.pem").write_text(output_of(*pudica, "key", "public", "k"))
                output_of(*pudica, "sign", "--key", "k", "-o", "sig", "k.pem", cwd=folder)
            finally:
                daemon.terminate()
        output_of("openssl", "dgst", "-verify", "k.pem", "-signature", "sig", "k.pem", cwd=folder)


def assert_compiles_a_pod(prefix, folder):
    (folder / "a.c").write_text(
        "#include <pudica/pod.h>\nPUDICA_SECRET int k; PUDICA_POD int f(void) { return ++k; }\n"
        "int main(void) { f(); return f() != 2 || !pudica_pod_status().sealed; }"
    )
    libraries = prefix / "lib/x86_64-linux-gnu"
    output_of(prefix / "bin/pudica-cc", "a.c", f"-L{libraries}", cwd=folder)
    output_of(folder / "a.out", env={"LD_LIBRARY_PATH": libraries})


def test_the_installed_programs_sign(prefix):
    assert_signs(prefix)


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_finds_no_fault_and_little_exposure(prefix, tmp_path, unit):
    for name in UNITS:
        text = (prefix / "lib/systemd/system" / name).read_text()
        text = text.replace("=pudicad --", f"={prefix}/sbin/pudicad --")
        (tmp_path / name).write_text(text.replace("=pudica unseal", f"={prefix}/bin/pudica unseal"))
    environment = os.environ | {"MANPATH": str(prefix / "share/man")}
    command = ["systemd-analyze", "verify", tmp_path / unit]
    verdict = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=25", tmp_path / unit)


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("man1/pudica.1", ["pudica key create", "--passphrase-file", "--endpoint"]),
        ("man8/pudicad.8", ["--check-config", "SIGHUP"]),
        ("man8/pudica-unattended.8", ["--without-tpm"]),
    ],
)
def test_manual_pages_render(prefix, page, words):
    command = ["groff", "-man", "-Tascii", "-ww", "-P-cbou", prefix / "share/man" / page]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown.stderr == ""
    assert [word for word in words if word not in shown.stdout] == []


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("uns", "unseal"),
        ("key cr", "create"),
        ("--json key create new --ty", "--type"),
        ("key create new --type p", "p256 p384 p521"),
        ("sign --key comp", "completed"),
        ("key show comp", "completed"),
        ("seal --endp", "--endpoint"),
    ],
)
def test_bash_completes(prefix, daemon, typed, offered):
    daemon.cli("key", "create", "completed", "--type", "p256", check=False)
    script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pudica; echo "${COMPREPLY[*]}"'
    completion = prefix / "share/bash-completion/completions/pudica"
    words = [prefix / "bin/pudica", *typed.split()]
    command = ["bash", "-c", script, completion, *words]
    # It offers no keys if the daemon takes a second to list them.
    assert wait_for(lambda: output_of(*command, env=daemon.env).strip(), "an offer") == offered


def check_config(tmp_path, text):
    (tmp_path / "pudicad.toml").write_text(text)
    command = [PUDICAD, "--check-config", "--config", tmp_path / "pudicad.toml"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_shipped_config_is_valid_with_or_without_its_examples(tmp_path):
    assert check_config(tmp_path, CONFIG).returncode == 0
    uncommented = re.sub(r"(?m)^#(?=\S)", "", CONFIG)
    # All else has been accepted by the time that it looks for the certificates.
    assert re.search(r"(tls|etcd)/\w+\.(pem|key)", check_config(tmp_path, uncommented).stderr)


@pytest.mark.parametrize("table", ["", "[store]", "[audit]", "[limits]", "[tls]"])
def test_the_shipped_config_names_every_setting(tmp_path, table):
    refusal = check_config(tmp_path, f"{table}\nunheard_of = 1").stderr
    known = set(refusal.partition("choose from ")[2].strip().split(", "))
    shown = tomllib.loads(re.sub(r"(?m)^#(?=\S)", "", CONFIG))
    assert known == set(shown[table.strip("[]")] if table else shown)


@pytest.mark.long
@pytest.mark.timeout(7200)
def test_packages_from_a_fresh_clone_pass_lintian_and_sign(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of the source is no git repository")
    output_of("git", "clone", "--quiet", ROOT.as_uri(), tmp_path / "clone")
    environment = {name: value for name, value in os.environ.items() if name != "PUDICA_BUILD"}
    output_of(tmp_path / "clone/deploy/package", tmp_path / "out", env=environment)
    output_of("rm", "-rf", tmp_path / "clone")
    packages = list((tmp_path / "out").rglob("*.deb"))
    pods = {"pudica-cc", "libpudica-pod1"} if (BUILD / "bin/pudica-cc").exists() else set()
    names = {package.name.partition("_")[0] for package in packages}
    assert names == {"pudica", "pudica-clients", "pudica-dkms"} | pods
    output_of("lintian", "--fail-on", "error", *packages)
    for package in packages:
        output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_signs(tmp_path / "root/usr")
    if pods:
        assert_compiles_a_pod(tmp_path / "root/usr", tmp_path)
