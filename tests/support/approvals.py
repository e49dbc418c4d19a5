"""[[approval]] rules, and the people who grant under them."""

import json

from support.api import pb, refused
from support.pki import Network, grant

ACTIONS = ("use", "delete", "update")
APPROVERS = ("dns:ann", "dns:ben", "dns:cat")


def rule(*keys, actions=ACTIONS, approvers=APPROVERS, needed=2, **more):
    settings = {"keys": keys, "actions": actions, "approvers": approvers, "needed": needed, **more}
    return "[[approval]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())


def ask(api, key_id, action="use", **terms):
    """Returns the new approval's ID."""
    terms["action"] = getattr(pb, f"APPROVAL_ACTION_{action.upper()}")
    return api.RequestApproval(key={"id": key_id}, terms=terms).approval.id


def state(api, approval_id):
    approval = api.GetApproval(id=approval_id).approval
    names = approval.DESCRIPTOR.fields_by_name["state"].enum_type.values_by_number
    return names[approval.state].name.removeprefix("APPROVAL_STATE_").lower()


def held_back(message=""):
    return refused("PERMISSION_DENIED", "APPROVAL_REQUIRED", message)


def sign(api, key_id):
    return api.Sign(key={"id": key_id}, data=b"message").signature


class Office(Network):
    """Where the APPROVERS have no role, and dns:boss has every one."""

    def __init__(self, folder):
        super().__init__(folder)
        self.table += grant("dns:boss", "*", "use", "read", "manage", "admin")

    def grant(self, daemon, approval_id, approvers=APPROVERS[:2]):
        for name in approvers:
            api = self.connect(daemon, name)
            with api.channel:
                api.GrantApproval(id=approval_id)
        return approval_id

    def allow(self, daemon, key_id, action="use", to=None, **terms):
        """Opens an approval for the daemon's owner, or for the Api `to`, and returns its ID."""
        return self.grant(daemon, ask(to or daemon.api, key_id, action, **terms))
