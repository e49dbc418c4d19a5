package pudica

import (
	"context"
	"time"
)

// ApprovalRequired is the Reason of an Error for a use that an [[approval]] rule holds back.
const ApprovalRequired = "APPROVAL_REQUIRED"

// ApprovalState says whether an approval can be spent.
type ApprovalState int

// An approval is pending until it has its grants, and then open until it ends.
const (
	ApprovalPending ApprovalState = pbApprovalStatePending
	ApprovalOpen    ApprovalState = pbApprovalStateOpen
	ApprovalSpent   ApprovalState = pbApprovalStateSpent
	ApprovalDenied  ApprovalState = pbApprovalStateDenied
	ApprovalExpired ApprovalState = pbApprovalStateExpired
)

// ApprovalTerms is what a requester asks for. Each field is optional.
type ApprovalTerms struct {
	// Uses is 1 by default.
	Uses uint32
	// Minutes count from the last grant, and are 60 by default.
	Minutes uint32
	// Digest limits the approval to signatures of that digest.
	Digest []byte
	// Note is one line for the approvers to read.
	Note string
}

// Approval is an approval as it stood when the daemon answered.
type Approval struct {
	ID, KeyID, KeyUID, Requester string
	// Action is "use", "delete" or "update". It is empty for one that this library does not know.
	Action              string
	Terms               ApprovalTerms
	State               ApprovalState
	Used, GrantsMissing uint32
	// Expires is zero once it has ended.
	Expires time.Time
}

var actionNames = map[uint64]string{
	pbApprovalActionUse:    "use",
	pbApprovalActionDelete: "delete",
	pbApprovalActionUpdate: "update",
}

// RequestApproval asks the key's approvers to let this client use it.
func (k *Key) RequestApproval(ctx context.Context, terms ApprovalTerms) (*Approval, error) {
	requestID, err := newRequestID()
	if err != nil {
		return nil, err
	}
	return k.client.callForApproval(ctx, "RequestApproval", message{}.
		withBytes(pbRequestApprovalRequestKey, k.reference).
		withBytes(pbRequestApprovalRequestRequestID, requestID).
		withBytes(pbRequestApprovalRequestTerms, message{}.
			withNumber(pbApprovalTermsAction, pbApprovalActionUse).
			withNumber(pbApprovalTermsUses, int(terms.Uses)).
			withNumber(pbApprovalTermsMinutes, int(terms.Minutes)).
			withBytes(pbApprovalTermsDigest, terms.Digest).
			withBytes(pbApprovalTermsNote, []byte(terms.Note))))
}

// Approval fetches the approval that has an ID.
func (c *Client) Approval(ctx context.Context, id string) (*Approval, error) {
	return c.callForApproval(ctx, "GetApproval", approvalRef(id))
}

// GrantApproval agrees to someone else's request.
func (c *Client) GrantApproval(ctx context.Context, id string) (*Approval, error) {
	return c.callForApproval(ctx, "GrantApproval", approvalRef(id))
}

// DenyApproval refuses a request, closes an open approval, or withdraws this client's own.
func (c *Client) DenyApproval(ctx context.Context, id string) (*Approval, error) {
	return c.callForApproval(ctx, "DenyApproval", approvalRef(id))
}

func approvalRef(id string) message { return message{}.withBytes(pbApprovalRefID, []byte(id)) }

func (c *Client) callForApproval(ctx context.Context, method string, request message) (*Approval, error) {
	answer, err := c.call(ctx, method, request)
	if err != nil {
		return nil, err
	}
	fields := message(answer.get(pbApprovalResponseApproval))
	terms := message(fields.get(pbApprovalTerms))
	approval := &Approval{
		ID:        string(fields.get(pbApprovalID)),
		KeyID:     string(fields.get(pbApprovalKeyID)),
		KeyUID:    string(fields.get(pbApprovalKeyUID)),
		Requester: string(fields.get(pbApprovalRequester)),
		Action:    actionNames[terms.number(pbApprovalTermsAction)],
		Terms: ApprovalTerms{
			Uses:    uint32(terms.number(pbApprovalTermsUses)),
			Minutes: uint32(terms.number(pbApprovalTermsMinutes)),
			Digest:  terms.get(pbApprovalTermsDigest),
			Note:    string(terms.get(pbApprovalTermsNote)),
		},
		State:         ApprovalState(fields.number(pbApprovalState)),
		Used:          uint32(fields.number(pbApprovalUsed)),
		GrantsMissing: uint32(fields.number(pbApprovalGrantsMissing)),
	}
	if seconds := fields.number(pbApprovalExpireTime); seconds != 0 {
		approval.Expires = time.Unix(int64(seconds), 0)
	}
	return approval, nil
}
