import tempfile
from pathlib import Path

import pytest
from e2e.ssh.agent import Agent


@pytest.fixture
def home():
    # Not tmp_path, which can be too long for a socket's name.
    with tempfile.TemporaryDirectory(prefix="pudica-") as folder:
        (Path(folder) / ".ssh").mkdir()
        yield Path(folder)


@pytest.fixture
def start_agent(home):
    """start_agent(daemon, *flags) gives a running Agent."""
    started = []

    def start(daemon, *flags):
        started.append(Agent(daemon, home, *flags))
        return started[-1].await_start()

    yield start
    running = [agent for agent in started if agent.process.poll() is None]
    assert [agent.stop() for agent in running] == [0] * len(running)
