package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"fmt"
	"math"
	"strings"

	"pudica"
)

const labelPrefix = "label/" // No ID has a slash.

// The API's names. cosign makes keys of the first.
var keyTypes = []string{"p256", "p384", "p521", "ed25519", "rsa-2048", "rsa-3072", "rsa-4096"}

var errSecp256k1 = errors.New("sigstore has no secp256k1; use a key of another type, such as p256")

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

func hasReason(err error, reason string) bool {
	var failure *pudica.Error
	return errors.As(err, &failure) && failure.Reason == reason
}

func lookUp(ctx context.Context, client *pudica.Client, name string) (key *pudica.Key, err error) {
	if strings.HasPrefix(name, labelPrefix) {
		key, err = client.KeyByLabel(ctx, strings.TrimPrefix(name, labelPrefix))
	} else {
		key, err = client.Key(ctx, name)
	}
	if err == nil && key.Type == "secp256k1" {
		return nil, errSecp256k1
	}
	return key, err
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
	return fields{"publicKeyPEM": pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: key.PublicDER})}, nil
}

// As with sigstore's other services, a key that exists already is returned as it is.
func createKey(r *request) (fields, error) {
	if r.CreateKey.Algorithm == "secp256k1" {
		return nil, errSecp256k1
	}
	ctx, cancel := contextUntil(r.CreateKey.CtxDeadline)
	defer cancel()
	client, err := connect()
	if err != nil {
		return nil, err
	}
	name := r.InitOptions.KeyResourceID
	key, err := lookUp(ctx, client, name)
	if hasReason(err, "KEY_NOT_FOUND") && !strings.HasPrefix(name, labelPrefix) {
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

// RSA keys sign with PKCS#1 v1.5, which is what cosign expects of an RSA public key.
func signMessage(r *request) (fields, error) {
	call := r.SignMessage.SignOptions
	return withKey(r, call.RPCOptions, func(ctx context.Context, key *pudica.Key) (fields, error) {
		// A message that is cut there fits no request, and so is never signed.
		input, hash, err := inputFor(r, call, key, pudica.MaxRequestSize)
		if err != nil {
			return nil, err
		}
		signature, err := key.SignContext(ctx, input, hash)
		if hasReason(err, "TOO_LARGE") {
			err = fmt.Errorf("Ed25519 signs the whole message, and this one does not fit in a request of %d MiB; "+
				"sign a file of checksums, or use an ECDSA key", pudica.MaxRequestSize>>20)
		}
		return fields{"signature": signature}, err
	})
}

func verifySignature(r *request) (fields, error) {
	call, signature := r.VerifySignature.VerifyOptions, r.VerifySignature.Signature
	return withKey(r, call.RPCOptions, func(_ context.Context, key *pudica.Key) (fields, error) {
		input, hash, err := inputFor(r, call, key, math.MaxInt64)
		if err != nil {
			return nil, err
		}
		isValid := false
		switch public := key.Public().(type) {
		case *ecdsa.PublicKey:
			isValid = ecdsa.VerifyASN1(public, input, signature)
		case *rsa.PublicKey:
			isValid = rsa.VerifyPKCS1v15(public, hash, input, signature) == nil
		case ed25519.PublicKey:
			if hash == 0 {
				isValid = ed25519.Verify(public, input, signature)
			} else if isValid, err = verifyEd25519ph(public, input, signature); err != nil {
				return nil, err
			}
		}
		if !isValid {
			return nil, fmt.Errorf("the signature is not one that key %q made of this message", key.ID)
		}
		return fields{}, nil
	})
}
