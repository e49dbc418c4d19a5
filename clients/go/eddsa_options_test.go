//go:build go1.20

package pudica

import (
	"crypto"
	"crypto/ed25519"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
)

func TestEd25519Options(t *testing.T) {
	key, input := keyOf(t, connectTo(t, nil), "ed25519"), make([]byte, 64)
	longest := strings.Repeat("\xff", 255)
	all := []*ed25519.Options{{}, {Context: "c"}, {Context: longest}, {Hash: crypto.SHA512}, {Hash: crypto.SHA512, Context: "c"}}
	for _, signedWith := range all {
		signature, err := key.Sign(nil, input, signedWith)
		check(t, err)
		for _, options := range all {
			err := ed25519.VerifyWithOptions(key.Public().(ed25519.PublicKey), input, signature, options)
			if (err == nil) != (options == signedWith) {
				t.Errorf("signed with %v, verified with %v: %v", signedWith, options, err)
			}
		}
	}
	_, err := key.Sign(nil, input, &ed25519.Options{Context: longest + "c"})
	expectFailure(t, err, codes.InvalidArgument, "BAD_PARAMETERS")
}
