"""One thread's signatures a second through the PKCS#11 module, beside SoftHSM2."""

import collections
import contextlib
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from support.daemon import BUILD, Daemon, wait_for

SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"
OURS, LOCAL, REMOTE = "Pudica", "SoftHSM2 in process", "SoftHSM2 behind p11-kit"
MODULES = {
    OURS: BUILD / "lib/libpudica-pkcs11.so",
    LOCAL: SOFTHSM,
    REMOTE: "/usr/lib/x86_64-linux-gnu/pkcs11/p11-kit-client.so",
}
# For each key: pkcs11-tool's name for its type, the peer to beat, and by how much.
KEYS = {"rsa-2048": ("rsa:2048", LOCAL, 2), "p256": ("EC:prime256v1", REMOTE, 1)}
CALLER_CPU, SERVER_CPU = (str(pick(os.sched_getaffinity(0))) for pick in (min, max))


@contextlib.contextmanager
def servers(folder):
    """Gives the engine's name, and a function that runs a command against all three tokens."""
    pinned = ["taskset", "-c", SERVER_CPU]
    daemon = Daemon(folder, "--cores", SERVER_CPU, prefix=pinned)
    socket = folder / "p11-kit.sock"
    env = daemon.env | {
        "PUDICA_CLIENT_CONFIG": os.devnull,
        "SOFTHSM2_CONF": str(folder / "softhsm.conf"),
        "P11_KIT_SERVER_ADDRESS": f"unix:path={socket}",
    }

    def run(*command):
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    (folder / "tokens").mkdir()
    (folder / "softhsm.conf").write_text(f"directories.tokendir = {folder}/tokens\n")
    run(
        "softhsm2-util",
        *["--init-token", "--free", "--label", "bench", "--pin", "1234", "--so-pin", "1234"],
    )
    with contextlib.ExitStack() as stack:
        stack.callback(daemon.start().stop)
        for label, (key_type, _, _) in KEYS.items():
            flags = f"-l -p 1234 --keypairgen --usage-sign --key-type {key_type} --label {label}"
            for name in (OURS, LOCAL):
                run("pkcs11-tool", "--module", MODULES[name], *flags.split())
        command = [
            "p11-kit",
            "server",
            "--foreground",
            "--name",
            socket,
            "--provider",
            SOFTHSM,
            "pkcs11:token=bench",
        ]
        remote = stack.enter_context(
            subprocess.Popen([*pinned, *command], env=env, stdout=subprocess.DEVNULL)
        )
        stack.callback(remote.terminate)
        wait_for(socket.exists, "p11-kit server")
        yield daemon.api.GetStatus().engine, run


def main(seconds=2, rounds=5):
    rates = collections.defaultdict(list)
    timer = ["taskset", "-c", CALLER_CPU, BUILD / "tests/bin/pkcs11_rate"]
    with (
        tempfile.TemporaryDirectory(prefix="pudica-") as folder,
        servers(Path(folder)) as (engine, run),
    ):
        for label in [*KEYS] * rounds:
            for name, module in MODULES.items():
                rates[label, name].append(float(run(*timer, module, label, str(seconds))))

    print(f"Signatures a second from one thread: the median of {rounds} rounds of {seconds} s,")
    print(f"{engine} engine, caller on CPU {CALLER_CPU}, servers on CPU {SERVER_CPU}.\n")
    print(f"| Key | {' | '.join(MODULES)} | Ratio | Target |\n{'| --- ' * 6}|")
    for label, (_, peer, target) in KEYS.items():
        medians = {name: statistics.median(rates[label, name]) for name in MODULES}
        ratio = medians[OURS] / medians[peer]
        figures = " | ".join(f"{rate:,.0f}" for rate in medians.values())
        verdict = "met" if ratio >= target else "MISSED"
        print(f"| {label} | {figures} | {ratio:.2f} of {peer} | {target}: {verdict} |")


if __name__ == "__main__":
    main()
