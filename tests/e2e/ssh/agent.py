"""Runs `pudica ssh-agent`, and speaks its protocol."""

import base64
import signal
import socket
import subprocess

from support.daemon import PUDICA, wait_for

FAILURE, LIST, SIGN = b"\x05", b"\x0b", b"\x0d"


def string(data):
    return len(data).to_bytes(4) + data


def strings(data):
    found = []
    while data:
        end = 4 + int.from_bytes(data[:4])
        assert end <= len(data)
        found.append(data[4:end])
        data = data[end:]
    return found


def blob_of(line):
    return base64.b64decode(line.split()[1])


def exchange(connection, message):
    connection.sendall(string(message))
    with connection.makefile("rb") as stream:
        return stream.read(int.from_bytes(stream.read(4)))


class Agent:
    """Its socket and its log are in `home`."""

    def __init__(self, daemon, home, *flags):
        self.socket = home / "agent.sock"
        self.home = home
        self.env = daemon.env | {"HOME": str(home), "SSH_AUTH_SOCK": str(self.socket)}
        self._log = home / "agent.log"
        with self._log.open("w") as log:
            command = [PUDICA, "ssh-agent", "--socket", self.socket, *flags]
            self.process = subprocess.Popen(command, stderr=log, env=self.env)

    @property
    def log(self):
        return self._log.read_text()

    def await_start(self):
        wait_for(lambda: "ready on" in self.log or self.process.poll() is not None, "the agent")
        assert self.process.poll() is None, self.log
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.socket))
        connection.settimeout(120)
        return connection

    def ask(self, message):
        with self.connect() as connection:
            return exchange(connection, message)

    def sign(self, blob, data=b"data", flags=0):
        """The name of the algorithm and the signature, or None."""
        answer = self.ask(SIGN + string(blob) + string(data) + flags.to_bytes(4))
        return None if answer == FAILURE else strings(*strings(answer[1:]))

    def run(self, *command, check=True, **options):
        """One of OpenSSH's programs, with this agent."""
        result = subprocess.run(
            command, cwd=self.home, env=self.env, capture_output=True, text=True, **options
        )
        assert not check or result.returncode == 0, result.stderr + self.log
        return result

    def lines(self):
        listed = self.run("ssh-add", "-L", check=False)
        if listed.stdout == "The agent has no identities.\n":
            return []
        assert listed.returncode == 0, listed.stderr + self.log
        return listed.stdout.splitlines()

    def names(self):
        return [line.split()[2] for line in self.lines()]
