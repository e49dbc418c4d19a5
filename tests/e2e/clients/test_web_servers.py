"""The manual's recipes for nginx and Apache, on loopback."""

import contextlib
import os
import platform
import signal
import socket
import ssl
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from e2e.clients.cryptoki import MODULE
from e2e.clients.pki import ISSUER, ROOT, pem, start_with_tls
from e2e.clients.recipes import blocks
from support.daemon import free_port, wait_for

IS_ROOT = os.geteuid() == 0
WWW_DATA = 33
TYPES = ["rsa-2048", "p256"]


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="pudica-web-") as name:
        os.chmod(name, 0o755)
        Path(name, "index.html").write_text("served")
        Path(name, "index.html").chmod(0o644)
        yield Path(name)


def localize(recipe, folder, port):
    for there, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "Listen 443": f"Listen 127.0.0.1:{port}",
        "*:443": f"*:{port}",
        "/etc/ssl": str(folder),
        "/var/www/html": str(folder),
    }.items():
        recipe = recipe.replace(there, here)
    assert f"isten 127.0.0.1:{port}" in recipe
    return recipe


def nginx(folder, port):
    uses = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{use}_temp_path {folder}/{use};" for use in uses)
    recipe = localize(blocks("nginx")[0], folder, port)
    (folder / "nginx.conf").write_text(
        f"daemon off; pid {folder}/pid;\n"
        + recipe.replace("http {", f"http {{ access_log off; {paths}")
    )
    command = ["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "nginx.conf"]
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        (folder / "openssl.cnf").write_text(blocks("nginx")[2])
        command = ["env", f"OPENSSL_CONF={folder}/openssl.cnf", *command]
    return command, signal.SIGHUP


def apache(folder, port):
    modules = "".join(
        f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n"
        for name in ("mpm_event", "authz_core", "ssl")
    )
    (folder / "apache.conf").write_text(f"""{modules}
        ServerName localhost
        PidFile {folder}/pid
        DefaultRuntimeDir {folder}
        ErrorLog {folder}/log
        User www-data
        Group www-data
        StartServers 2
        ServerLimit 4
        ThreadsPerChild 4
        MaxRequestWorkers 8
        MinSpareThreads 4
        {localize(blocks("Apache")[0], folder, port)}
    """)
    command = ["/usr/sbin/apache2", "-d", folder, "-f", folder / "apache.conf", "-DFOREGROUND"]
    return command, signal.SIGUSR1


def fetch(port, version):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=pem(ROOT.certificate).decode())
    context.minimum_version = context.maximum_version = version
    plain = socket.create_connection(("127.0.0.1", port), timeout=120)
    with plain, context.wrap_socket(plain, server_hostname="localhost") as secure:
        secure.sendall(b"GET /index.html HTTP/1.0\r\nHost: localhost\r\n\r\n")
        return secure.makefile("rb").read()


def expect_service(port):
    versions = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3] * 4
    with ThreadPoolExecutor(4) as pool:
        assert all(page.endswith(b"served") for page in pool.map(fetch, [port] * 8, versions))


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def workers(master):
    """The uid of each child, by its pid."""
    found = subprocess.run(
        ["ps", "-o", "pid=,uid=", "--ppid", str(master.pid)], capture_output=True
    )
    return dict(map(int, line.split()) for line in found.stdout.splitlines())


@contextlib.contextmanager
def running(command, folder):
    env = os.environ | {
        "PKCS11_MODULE_PATH": str(MODULE),
        "PUDICA_CLIENT_CONFIG": str(folder / "client.toml"),
    }
    with (folder / "log").open("a") as log:
        master = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
    try:
        yield master
    finally:
        master.terminate()
        try:
            status = master.wait(60)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(master.pid, signal.SIGKILL)
            print(logged := (folder / "log").read_text())
    assert status == 0
    assert "exited on signal" not in logged and "exit signal" not in logged


def serve_through_reload_and_restart(server, daemon, settings, key_type, folder):
    daemon.api.CreateKey(id="web", type=key_type)
    (folder / "web.pem").write_bytes(pem(*ISSUER.certify(daemon.api, "web")))
    lines = [f'{name} = "{value}"' for name, value in settings.items()]
    (folder / "client.toml").write_text(
        "\n".join([*lines, "timeout = 120", 'pkcs11_log = "stderr"'])
    )
    port = free_port()
    command, reload = server(folder, port)

    def reload_workers(master):
        before = workers(master).keys()
        master.send_signal(reload)
        wait_for(lambda: (now := workers(master)) and not now.keys() & before, "new workers")

    with running(command, folder) as master:
        wait_for(lambda: master.poll() is not None or listens(port), "the server")
        expect_service(port)
        uid = WWW_DATA if IS_ROOT else os.geteuid()
        wait_for(lambda: list(workers(master).values()) == [uid, uid], "two unprivileged workers")
        reload_workers(master)
        expect_service(port)
        daemon.restart()
        expect_service(port)

        # A rotation. The workers are new, so they look for the old key after its label has moved.
        reload_workers(master)
        daemon.api.CreateKey(id="web-2", type="p384")
        daemon.api.UpdateKey(key={"id": "web-2"}, label="web", move_label=True)
        expect_service(port)
        (folder / "web.pem").write_bytes(pem(*ISSUER.certify(daemon.api, "web-2")))
        reload_workers(master)
        daemon.api.DisableKey(key={"id": "web"})
        expect_service(port)


@pytest.mark.parametrize("key_type", TYPES)
@pytest.mark.parametrize("server", [nginx, apache])
def test_over_the_unix_socket(start_daemon, server, key_type, folder):
    daemon = start_daemon(config=blocks("nginx")[1])
    daemon.folder.chmod(0o711)
    serve_through_reload_and_restart(
        server, daemon, {"endpoint": daemon.endpoint}, key_type, folder
    )


@pytest.mark.skipif(not IS_ROOT, reason="only root can keep a file from nginx's workers")
@pytest.mark.parametrize("key_type", TYPES)
def test_nginx_over_mutual_tls_with_a_key_for_root_alone(start_daemon, key_type, folder):
    daemon, settings = start_with_tls(start_daemon, folder, roles='["use"]')
    assert (folder / "client.key").stat().st_mode & 0o777 == 0o600
    settings["pkcs11_labels"] = "web"
    serve_through_reload_and_restart(nginx, daemon, settings, key_type, folder)
