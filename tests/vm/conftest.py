"""Guests that run Debian's stock kernels under QEMU. No test loads a module on this machine."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from leak.keys import key_of, pem_of
from leak.records import KEY_TYPES
from support.daemon import Daemon
from vm.guest import Qemu
from vm.initramfs import write_initramfs
from vm.kernels import FLAVOURS, ROOT, Kernel
from vm.machine import PROBE, Machine, MasterKey, complaints_in
from vm.service import CONFIG, FOLDER, PASSPHRASE, PROGRAMS, RELEASE, Service


@pytest.fixture(scope="session", params=FLAVOURS)
def kernel(request):
    if not shutil.which("apt-get"):
        pytest.skip("the guests' kernels come from Debian's archive, and this host has no apt")
    return Kernel(request.param)


@pytest.fixture(scope="session")
def boot(kernel, tmp_path_factory):
    """`with boot() as machine` gives a new guest that has the modules in / but has loaded none."""

    @contextmanager
    def start(programs=(), files=None, emulator=Qemu, **options):
        folder = tmp_path_factory.mktemp("guest")
        modules = {"/pudica.ko": kernel.pudica.path, "/hazards.ko": kernel.hazards.path}
        initramfs = write_initramfs(
            folder / "initramfs", [PROBE, *programs], modules | (files or {})
        )
        try:
            with emulator(kernel, initramfs, folder, **options) as guest:
                guest.run("dmesg -n 1 && dmesg -c >/dev/null")
                yield Machine(guest)
        finally:
            shutil.rmtree(folder)

    return start


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """A store with a key of each type, made on this machine under the user backend."""
    with tempfile.TemporaryDirectory(prefix="pudica-") as name:
        home = Path(name)
        (home / "passphrase").write_text(PASSPHRASE)
        daemon = Daemon(home, "--backend", "user").start()
        for key in KEY_TYPES:
            daemon.cli("key", "import", key, "-", input=pem_of(key_of(key)))
        assert daemon.stop() == 0
        folder = tmp_path_factory.mktemp("store")
        for file in home.glob("keys.db*"):
            shutil.copy(file, folder)
    (folder / "pudicad.toml").write_text(CONFIG)
    return folder


@pytest.fixture(scope="session")
def boot_service(boot, store):
    """`with boot_service() as service` has both modules loaded, and the daemon not yet started."""

    @contextmanager
    def start(**options):
        with boot(PROGRAMS, {FOLDER: store}, megabytes=320, **options) as machine:
            machine.run("insmod /hazards.ko && insmod /pudica.ko")
            yield Service(machine)

    return start


@pytest.fixture(scope="session")
def boot_released_store(boot):
    """Like `boot_service`, with no module loaded. `UNSEAL_RELEASED` opens this store quickly."""

    @contextmanager
    def start(files):
        files = files | {FOLDER: ROOT / f"tests/fixtures/release-{RELEASE}"}
        with boot(PROGRAMS, files, megabytes=512) as machine:
            machine.guest.write(f"{FOLDER}/pudicad.toml", CONFIG.encode())
            machine.run(f"rm -r {FOLDER}/audit")
            yield Service(machine)

    return start


@pytest.fixture(scope="session")
def shared_machine(boot):
    with boot() as machine:
        machine.run("insmod /hazards.ko && insmod /pudica.ko")
        yield machine


@pytest.fixture
def machine(shared_machine):
    """Sealed at first. A test that expects complaints in the kernel's log must take the log."""
    yield shared_machine
    shared_machine.order("dry")
    shared_machine.stop_jobs()
    shared_machine.run("[ -e /dev/pudica ] || insmod /pudica.ko; vm_probe wipe")
    assert complaints_in(shared_machine.guest.take_log()) == []


@pytest.fixture
def master(machine, request):
    """A key that `machine` holds."""
    key = MasterKey.from_seed(request.node.name)
    assert machine.load(key) == 0
    return key
