//go:build !go1.20

package main

import (
	"crypto/ed25519"
	"errors"
)

func verifyEd25519ph(ed25519.PublicKey, []byte, []byte) (bool, error) {
	return false, errors.New("to verify Ed25519ph, build the plugin with Go 1.20 or later, or verify with the public key's file")
}
