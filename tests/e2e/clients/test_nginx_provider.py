"""nginx with pkcs11-provider, whose workers clear their environment and then start over."""

import base64
import subprocess
import tempfile
from pathlib import Path

import pytest
from e2e.clients.cryptoki import MODULE
from e2e.clients.pki import pem
from e2e.clients.recipes import nginx_writes_only_in
from e2e.clients.signers import variables
from e2e.clients.test_web_servers import expect_service, listens
from support.daemon import free_port, wait_for
from vm.debian_packages import Archive, cached


def key_file(uri):
    """The provider's way to put a URI where a program expects PEM."""

    def der(tag, contents):
        return bytes([tag, len(contents)]) + contents

    body = der(0x30, der(0x1A, b"PKCS#11 Provider URI v1.0") + der(0x0C, uri))
    name = "PKCS#11 PROVIDER URI-----\n"
    return f"-----BEGIN {name}{base64.encodebytes(body).decode()}-----END {name}"


def unpack_nginx(folder):
    archive = Archive("trixie")
    archive.unpack(archive.closure("nginx", "pkcs11-provider", "libstdc++6"), folder)


@pytest.mark.long
def test_debian_13_s_nginx_serves_with_settings_from_the_environment(daemon, chains):
    root = cached("nginx-with-provider", unpack_nginx)
    lib, port = root / "usr/lib/x86_64-linux-gnu", free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "web.pem").write_bytes(pem(*chains["ec"]))
        (folder / "key.pem").write_text(key_file(b"pkcs11:token=pudica;object=ec;type=private"))
        (folder / "openssl.cnf").write_text(f"""
            openssl_conf = start
            [start]
            providers = providers
            [providers]
            default = builtin
            pkcs11 = pkcs11
            [builtin]
            activate = 1
            [pkcs11]
            module = {lib}/ossl-modules/pkcs11.so
            pkcs11-module-path = {MODULE}
            activate = 1
        """)
        (folder / "nginx.conf").write_text(f"""
            daemon off; user root; pid {folder}/pid; events {{}}
            http {{
                {nginx_writes_only_in(folder)}
                ssl_certificate web.pem; ssl_certificate_key key.pem;
                server {{ listen 127.0.0.1:{port} ssl; return 200 served; }}
            }}
        """)
        command = [lib / "ld-linux-x86-64.so.2", "--library-path", lib, root / "usr/sbin/nginx"]
        command += ["-e", "stderr", "-c", folder / "nginx.conf"]
        env = variables(endpoint=daemon.endpoint, timeout=120)
        env["OPENSSL_CONF"] = str(folder / "openssl.cnf")
        with subprocess.Popen(command, env=env) as master:
            try:
                wait_for(lambda: master.poll() is not None or listens(port), "nginx")
                expect_service(port)
            finally:
                master.terminate()
