import uuid

import pytest
from support.approvals import Office, rule


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return Office(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def daemon(start_module_daemon, empty_store, office):
    """Two approvers must agree to whatever is done with a key named root-*."""
    return start_module_daemon(config=office.table + rule("root-*"), store_from=empty_store)


@pytest.fixture
def name():
    """An ID that no rule covers, and that is the test's own."""
    return uuid.uuid4().hex


@pytest.fixture
def root(daemon, name):
    """The ID of a P-256 key that the rule covers."""
    yield daemon.api.CreateKey(id=f"root-{name}", type="p256").key.id
    for approval in daemon.api.ListApprovals().approvals:
        if approval.requester.startswith("uid:"):
            daemon.api.DenyApproval(id=approval.id)
