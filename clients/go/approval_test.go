package pudica

import (
	"context"
	"crypto"
	"os"
	"reflect"
	"testing"

	"google.golang.org/grpc/codes"
)

func TestApproval(t *testing.T) {
	ctx := context.Background()
	client := connectTo(t, func(*Config) {})
	approver := connectTo(t, func(config *Config) {
		config.Endpoints = []string{"unix:" + os.Getenv("PUDICA_TEST_SOCKET")}
	})
	key, digest := keyOf(t, client, "guarded"), make([]byte, 32)
	_, err := key.Sign(nil, digest, crypto.SHA256)
	expectFailure(t, err, codes.PermissionDenied, ApprovalRequired)

	terms := ApprovalTerms{Uses: 3, Minutes: 30, Digest: digest, Note: "a release"}
	asked, err := key.RequestApproval(ctx, terms)
	check(t, err)
	if asked.State != ApprovalPending || asked.GrantsMissing != 1 || asked.Action != "use" ||
		asked.KeyUID != key.UID || !reflect.DeepEqual(asked.Terms, terms) {
		t.Fatalf("asked for %+v", asked)
	}
	_, err = approver.GrantApproval(ctx, asked.ID)
	check(t, err)
	_, err = key.Sign(nil, digest, crypto.SHA256)
	check(t, err)
	open, err := client.Approval(ctx, asked.ID)
	check(t, err)
	if open.State != ApprovalOpen || open.Used != 1 || open.Expires.IsZero() {
		t.Fatalf("after one use it is %+v", open)
	}

	_, err = approver.DenyApproval(ctx, asked.ID)
	check(t, err)
	_, err = key.Sign(nil, digest, crypto.SHA256)
	expectFailure(t, err, codes.PermissionDenied, ApprovalRequired)
}
