//go:build go1.20

package main

import (
	"crypto"
	"crypto/ed25519"
)

func verifyEd25519ph(public ed25519.PublicKey, digest, signature []byte) (bool, error) {
	return ed25519.VerifyWithOptions(public, digest, signature, &ed25519.Options{Hash: crypto.SHA512}) == nil, nil
}
