package main

import (
	"crypto"
	"crypto/ed25519"
	_ "crypto/sha256" // For crypto.Hash.New.
	_ "crypto/sha512"
	"fmt"
	"io"
	"os"

	"pudica"
)

var hashesBySize = map[int]crypto.Hash{28: crypto.SHA224, 32: crypto.SHA256, 48: crypto.SHA384, 64: crypto.SHA512}

// hashFor returns zero if the message itself is signed.
//
// cosign opens every key with SHA-256, which means nothing for Ed25519. For a bundle in the new
// format it gives a digest of the hash that goes with the key, and does not name that hash.
func hashFor(r *request, call options, key *pudica.Key) (crypto.Hash, error) {
	_, isEd25519 := key.Public().(ed25519.PublicKey)
	hash, digest := r.InitOptions.HashFunc, call.MessageOptions.Digest
	if named := call.MessageOptions.HashFunc; named != nil {
		hash = *named
	} else if isEd25519 && len(digest) == 0 {
		hash = 0
	} else if isEd25519 {
		hash = crypto.SHA512
	} else if fitting := hashesBySize[len(digest)]; fitting != 0 {
		hash = fitting
	}
	if isEd25519 && hash != 0 && hash != crypto.SHA512 {
		return 0, fmt.Errorf("an Ed25519 key takes no hash, or SHA-512 for Ed25519ph, not %v", hash)
	}
	if !isEd25519 && (hash < crypto.SHA224 || hash > crypto.SHA512) {
		return 0, fmt.Errorf("the plugin takes SHA-224, SHA-256, SHA-384 or SHA-512, not %v", hash)
	}
	return hash, nil
}

// inputFor returns the arguments of crypto.Signer's Sign. It reads standard input, unless the call
// has them already. Of a message that is not hashed, it reads no more than `most` bytes.
func inputFor(r *request, call options, key *pudica.Key, most int64) (input []byte, hash crypto.Hash, err error) {
	if hash, err = hashFor(r, call, key); err != nil {
		return nil, 0, err
	}
	if given := call.MessageOptions.Digest; len(given) > 0 {
		if hash != 0 && len(given) != hash.Size() {
			return nil, 0, fmt.Errorf("a digest of %v has %d bytes, not %d", hash, hash.Size(), len(given))
		}
		return given, hash, nil
	}
	if hash == 0 {
		input, err = io.ReadAll(io.LimitReader(os.Stdin, most))
	} else {
		hasher := hash.New()
		_, err = io.Copy(hasher, os.Stdin)
		input = hasher.Sum(nil)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("cannot read the message: %w", err)
	}
	return input, hash, nil
}
