package main

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	_ "crypto/sha256" // For crypto.Hash.New.
	_ "crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"pudica"
)

const labelPrefix = "label/" // No ID has a slash.

// The API's names. cosign makes keys of the first.
var keyTypes = []string{"p256", "p384", "rsa-2048", "rsa-3072", "rsa-4096"}

var methods = map[string]func(*request) (fields, error){
	"defaultAlgorithm":    func(*request) (fields, error) { return fields{"defaultAlgorithm": keyTypes[0]}, nil },
	"supportedAlgorithms": func(*request) (fields, error) { return fields{"supportedAlgorithms": keyTypes}, nil },
	"createKey":           createKey,
	"publicKey":           publicKey,
	"signMessage":         signMessage,
	"verifySignature":     verifySignature,
}

// The connection ends with the process.
func connect() (*pudica.Client, error) {
	config, err := pudica.LoadConfig("")
	if err != nil {
		return nil, err
	}
	return pudica.NewClient(config)
}

func lookUp(ctx context.Context, client *pudica.Client, name string) (*pudica.Key, error) {
	if strings.HasPrefix(name, labelPrefix) {
		return client.KeyByLabel(ctx, strings.TrimPrefix(name, labelPrefix))
	}
	return client.Key(ctx, name)
}

// withKey gives `use` the request's key. A key's version, if the caller names one, is its uid.
func withKey(r *request, call rpcOptions, use func(context.Context, *pudica.Key) (fields, error)) (fields, error) {
	ctx, cancel := contextUntil(call.CtxDeadline)
	defer cancel()
	client, err := connect()
	if err != nil {
		return nil, err
	}
	key, err := lookUp(ctx, client, r.InitOptions.KeyResourceID)
	if err != nil {
		return nil, err
	}
	for _, version := range []string{r.InitOptions.RPCOptions.KeyVersion, call.KeyVersion} {
		if version != "" && version != key.UID {
			return nil, fmt.Errorf("the version of key %q is its uid %s, not %q", key.ID, key.UID, version)
		}
	}
	return use(ctx, key)
}

func describe(_ context.Context, key *pudica.Key) (fields, error) {
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	return fields{"publicKeyPEM": pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})}, err
}

// As with sigstore's other services, a key that exists already is returned as it is.
func createKey(r *request) (fields, error) {
	ctx, cancel := contextUntil(r.CreateKey.CtxDeadline)
	defer cancel()
	client, err := connect()
	if err != nil {
		return nil, err
	}
	name := r.InitOptions.KeyResourceID
	key, err := lookUp(ctx, client, name)
	var failure *pudica.Error
	if errors.As(err, &failure) && failure.Reason == "KEY_NOT_FOUND" && !strings.HasPrefix(name, labelPrefix) {
		key, err = client.CreateKey(ctx, name, r.CreateKey.Algorithm)
	}
	if err != nil {
		return nil, err
	}
	return describe(ctx, key)
}

func publicKey(r *request) (fields, error) {
	return withKey(r, r.PublicKey.PublicKeyOptions.RPCOptions, describe)
}

// digestFor hashes standard input, unless the caller has the digest already.
func digestFor(r *request, call options) ([]byte, crypto.Hash, error) {
	hash := r.InitOptions.HashFunc
	if call.MessageOptions.HashFunc != nil {
		hash = *call.MessageOptions.HashFunc
	}
	if hash < crypto.SHA224 || hash > crypto.SHA512 {
		return nil, 0, fmt.Errorf("the plugin takes SHA-224, SHA-256, SHA-384 or SHA-512, not %v", hash)
	}
	if digest := call.MessageOptions.Digest; len(digest) == hash.Size() {
		return digest, hash, nil
	} else if len(digest) > 0 {
		return nil, 0, fmt.Errorf("a digest of %v has %d bytes, not %d", hash, hash.Size(), len(digest))
	}
	hasher := hash.New()
	if _, err := io.Copy(hasher, os.Stdin); err != nil {
		return nil, 0, fmt.Errorf("cannot read the message: %w", err)
	}
	return hasher.Sum(nil), hash, nil
}

// RSA keys sign with PKCS#1 v1.5, which is what cosign expects of an RSA public key.
func signMessage(r *request) (fields, error) {
	call := r.SignMessage.SignOptions
	digest, hash, err := digestFor(r, call)
	if err != nil {
		return nil, err
	}
	return withKey(r, call.RPCOptions, func(ctx context.Context, key *pudica.Key) (fields, error) {
		signature, err := key.SignContext(ctx, digest, hash)
		return fields{"signature": signature}, err
	})
}

func verifySignature(r *request) (fields, error) {
	call, signature := r.VerifySignature.VerifyOptions, r.VerifySignature.Signature
	digest, hash, err := digestFor(r, call)
	if err != nil {
		return nil, err
	}
	return withKey(r, call.RPCOptions, func(_ context.Context, key *pudica.Key) (fields, error) {
		isValid := false
		switch public := key.Public().(type) {
		case *ecdsa.PublicKey:
			isValid = ecdsa.VerifyASN1(public, digest, signature)
		case *rsa.PublicKey:
			isValid = rsa.VerifyPKCS1v15(public, hash, digest, signature) == nil
		}
		if !isValid {
			return nil, fmt.Errorf("the signature is not one that key %q made of this message", key.ID)
		}
		return fields{}, nil
	})
}
