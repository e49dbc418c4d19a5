"""A TPM for tests."""

import socket
import socketserver
import subprocess
import threading

from support.daemon import wait_for


class Tpm:
    """Debian's swtpm on a Unix socket. Its state outlasts a stop."""

    def __init__(self, folder):
        self.folder = folder
        self.socket = f"{folder}/tpm"
        self.config = f'store.tpm = "swtpm:path={self.socket}"'

    def answers(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(self.socket) == 0

    def start(self):
        command = f"""swtpm socket --tpm2 --flags not-need-init,startup-clear --tpmstate dir=.
            --server type=unixio,path={self.socket} --ctrl type=unixio,path={self.socket}.ctrl"""
        self.process = subprocess.Popen(command.split(), cwd=self.folder)
        wait_for(self.answers, "swtpm")

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Relay(socketserver.UnixStreamServer):
    """Stands before a Tpm. It counts NV writes, and answers `refusals` of them with NV_RATE."""

    NV_WRITE = bytes.fromhex("00000137")
    NV_RATE = bytes.fromhex("8001 0000000a 00000920")

    def __init__(self, tpm):
        path = tpm.folder / "relay"
        path.with_suffix(".ctrl").symlink_to(f"{tpm.socket}.ctrl")
        super().__init__(str(path), None)
        self.tpm = tpm
        self.config = f'store.tpm = "swtpm:path={path}"'
        self.writes = self.refusals = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, _):
        while command := request.recv(4096):
            request.sendall(self._answer(command))

    def _answer(self, command):
        if command[6:10] == self.NV_WRITE:
            if self.refusals:
                self.refusals -= 1
                return self.NV_RATE
            self.writes += 1
        with socket.socket(socket.AF_UNIX) as tpm:
            tpm.connect(self.tpm.socket)
            tpm.sendall(command)
            return tpm.recv(4096)
