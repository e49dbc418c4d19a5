import pytest
from support.release import built_checkout


@pytest.fixture(scope="session")
def release():
    """Its checkout, which has a folder `build`."""
    return built_checkout()
