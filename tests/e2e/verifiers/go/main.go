// Each line of its input is a JSON object with a signature and what it signs. For each, it prints
// "valid", "invalid", or "unknown" if this Go lacks the scheme.
package main

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"github.com/decred/dcrd/dcrec/secp256k1/v4"
	koblitz "github.com/decred/dcrd/dcrec/secp256k1/v4/ecdsa"
)

type signed struct {
	Scheme                           string
	Point, Context, Input, Signature []byte
}

var verifiers = map[string]func(signed) bool{
	"p521": func(s signed) bool {
		x, y := elliptic.Unmarshal(elliptic.P521(), s.Point)
		return ecdsa.VerifyASN1(&ecdsa.PublicKey{Curve: elliptic.P521(), X: x, Y: y}, s.Input, s.Signature)
	},
	"secp256k1": func(s signed) bool {
		public, err := secp256k1.ParsePubKey(s.Point)
		if err != nil {
			log.Fatal(err)
		}
		signature, err := koblitz.ParseDERSignature(s.Signature)
		return err == nil && signature.Verify(s.Input, public)
	},
	"ed25519": func(s signed) bool { return ed25519.Verify(s.Point, s.Input, s.Signature) },
}

func main() {
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var s signed
		if err := input.Decode(&s); err != nil {
			log.Fatal(err)
		}
		if verify, isKnown := verifiers[s.Scheme]; !isKnown {
			fmt.Println("unknown")
		} else if verify(s) {
			fmt.Println("valid")
		} else {
			fmt.Println("invalid")
		}
	}
}
