"""Debian's etcd on loopback, and a way to cut a node off from it."""

import contextlib
import json
import os
import select
import shutil
import socket
import subprocess
import threading

from support.daemon import free_port, wait_for

# For an etcd that no test kills: it then waits for no disk.
NO_SYNC = "--unsafe-no-fsync"


def address_of(member):
    host, port = member.split(":")
    return host, int(port)


class Etcd:
    """With `ca`, the folder of a CA that has issued `etcd` and `client`, it demands mutual TLS."""

    def __init__(self, folder, *flags, size=1, ca=None):
        self.folder = folder
        # A member that is alone need not wait to be elected.
        alone = ["--heartbeat-interval=10", "--election-timeout=100"] if size == 1 else []
        self.flags = [*alone, *flags]
        self.ca = ca
        self.members = [f"127.0.0.1:{free_port()}" for _ in range(size)]
        self.peers = [f"http://127.0.0.1:{free_port()}" for _ in range(size)]
        self.processes = {}

    def __enter__(self):
        try:
            self.start(*range(len(self.members)))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for member in list(self.processes):
            self.kill(member)

    def url(self, prefix=""):
        return f"etcd://{','.join(self.members)}{prefix}"

    def _identity(self, member):
        return [
            f"--name=m{member}",
            f"--data-dir={self.folder}/m{member}",
            f"--initial-advertise-peer-urls={self.peers[member]}",
            "--initial-cluster=" + ",".join(f"m{i}={url}" for i, url in enumerate(self.peers)),
        ]

    def start(self, *members, more=()):
        for member in members:
            url = f"{'https' if self.ca else 'http'}://{self.members[member]}"
            flags = [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
            flags += [
                f"--listen-peer-urls={self.peers[member]}",
                "--logger=zap",
                *self.flags,
                *more,
            ]
            if self.ca:
                flags += [f"--cert-file={self.ca}/etcd.pem", f"--key-file={self.ca}/etcd.key"]
                flags += [f"--trusted-ca-file={self.ca}/ca.pem", "--client-cert-auth"]
            with (self.folder / f"m{member}.log").open("a") as log:
                command = ["etcd", *self._identity(member), *flags]
                self.processes[member] = subprocess.Popen(command, stderr=log)
        wait_for(self._answers, "etcd")

    def add_learner(self):
        """Returns its address."""
        client, peer = free_port(), free_port()
        member = len(self.members)
        self.peers.append(f"http://127.0.0.1:{peer}")
        self.ctl("member", "add", f"m{member}", "--learner", f"--peer-urls={self.peers[member]}")
        self.members.append(f"127.0.0.1:{client}")
        self.start(member, more=["--initial-cluster-state=existing"])
        return self.members[member]

    def _answers(self):
        for member, process in self.processes.items():
            assert process.poll() is None, (self.folder / f"m{member}.log").read_text()
            with socket.socket() as probe:
                if probe.connect_ex(address_of(self.members[member])) != 0:
                    return False
        return self.ctl("get", "anything", check=False)

    def kill(self, member):
        process = self.processes.pop(member)
        process.kill()
        process.wait()

    def ctl(self, *arguments, check=True):
        """etcdctl's output, or None if it fails."""
        endpoints = ",".join(self.members[member] for member in self.processes or [0])
        flags = [
            f"--endpoints={endpoints}",
            "--write-out=json",
            "--dial-timeout=60s",
            "--command-timeout=60s",
        ]
        if self.ca:
            flags += [f"--cacert={self.ca}/ca.pem", f"--cert={self.ca}/client.pem"]
            flags += [f"--key={self.ca}/client.key"]
        env = {"PATH": os.environ["PATH"], "ETCDCTL_API": "3"}
        result = subprocess.run(["etcdctl", *flags, *arguments], capture_output=True, env=env)
        assert not check or result.returncode == 0, result.stderr
        return None if result.returncode else result.stdout

    def _statuses(self):
        return {
            each["Endpoint"]: each["Status"] for each in json.loads(self.ctl("endpoint", "status"))
        }

    def leader(self):
        def leaders():
            return [
                self.members.index(endpoint)
                for endpoint, status in self._statuses().items()
                if status["header"]["member_id"] == status.get("leader")
            ]

        return wait_for(leaders, "a leader")[0]

    def compact(self):
        newest = max(status["header"]["revision"] for status in self._statuses().values())
        self.ctl("compact", "--physical", str(newest))

    def go_back_to(self, snapshot):
        members = list(self.processes)
        for member in members:
            self.kill(member)
            shutil.rmtree(self.folder / f"m{member}")
            self.ctl("snapshot", "restore", snapshot, *self._identity(member))
        self.start(*members)


class Cable:
    """Relays to each member. While `cut` is set it passes nothing, and closes nothing either.

    Once a request has held the bytes `mute_after`, it passes no answers until `muted` is cleared.
    """

    def __init__(self, etcd, host="127.0.0.1"):
        self.cut = False
        self.muted = False
        self.mute_after = None
        self._open = True
        self._targets = {socket.create_server((host, 0)): each for each in etcd.members}
        self.url = "etcd://" + ",".join(f"{host}:{s.getsockname()[1]}" for s in self._targets)
        self._far_ends = set()
        self._peers = {}
        self._thread = threading.Thread(target=self._relay)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._open = False
        self._thread.join()
        for each in [*self._targets, *self._peers]:
            each.close()

    def _relay(self):
        while self._open:
            watched = [each for each in [*self._targets, *self._peers] if self._passes(each)]
            for ready in select.select(watched, [], [], 0.05)[0]:
                if not self._passes(ready):
                    continue
                if ready in self._targets:
                    self._connect(ready)
                elif ready in self._peers:
                    self._forward(ready)

    def _passes(self, source):
        return not self.cut and not (self.muted and source in self._far_ends)

    def _connect(self, listener):
        near = listener.accept()[0]
        try:
            far = socket.create_connection(address_of(self._targets[listener]))
        except OSError:
            near.close()
            return
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._far_ends.add(far)
        self._peers |= {near: far, far: near}

    def _forward(self, source):
        with contextlib.suppress(OSError):
            if data := source.recv(65536):
                if self.mute_after and self.mute_after in data:
                    self.muted, self.mute_after = True, None
                self._peers[source].sendall(data)
                return
        other = self._peers.pop(source)
        del self._peers[other]
        source.close()
        other.close()
