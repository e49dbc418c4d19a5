//go:build go1.20

package main

import (
	"crypto"
	"crypto/ed25519"
)

func init() {
	for scheme, hash := range map[string]crypto.Hash{"ed25519ctx": 0, "ed25519ph": crypto.SHA512} {
		hash := hash
		verifiers[scheme] = func(s signed) bool {
			options := &ed25519.Options{Hash: hash, Context: string(s.Context)}
			return ed25519.VerifyWithOptions(s.Point, s.Input, s.Signature, options) == nil
		}
	}
}
