// Command sigstore-kms-pudica lets cosign, and other programs built on sigstore, use pudica://ID as
// a key. They find it on PATH and run it once for each operation.
//
// It speaks version 1 of sigstore's cliplugin protocol: the arguments are the version and a request
// in JSON, a message comes on standard input, and the response goes to standard output. It declares
// the few fields that it needs, since sigstore's own package would bring many modules with it.
package main

import (
	"context"
	"crypto"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

const protocolVersion = "v1"

type request struct {
	InitOptions struct {
		KeyResourceID string // What follows "pudica://".
		HashFunc      crypto.Hash
		RPCOptions    rpcOptions
	}
	MethodName string

	CreateKey struct {
		CtxDeadline time.Time
		Algorithm   string
	}
	PublicKey       struct{ PublicKeyOptions options }
	SignMessage     struct{ SignOptions options }
	VerifySignature struct {
		Signature     []byte
		VerifyOptions options
	}
}

type options struct {
	RPCOptions     rpcOptions
	MessageOptions struct {
		Digest   []byte
		HashFunc *crypto.Hash
	}
}

type rpcOptions struct {
	CtxDeadline time.Time
	KeyVersion  string
}

type fields = map[string]any

func respond(arguments []string) (fields, error) {
	if arguments[0] != protocolVersion {
		return nil, fmt.Errorf("the plugin speaks the protocol %s, not %q; upgrade it", protocolVersion, arguments[0])
	}
	var r request
	if err := json.Unmarshal([]byte(arguments[1]), &r); err != nil {
		return nil, fmt.Errorf("the request is malformed: %w", err)
	}
	method, isKnown := methods[r.MethodName]
	if !isKnown {
		return nil, fmt.Errorf("the plugin has no method %q; upgrade it", r.MethodName)
	}
	result, err := method(&r)
	return fields{r.MethodName: result}, err
}

// contextUntil has no deadline if the time is zero.
func contextUntil(deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return context.WithCancel(context.Background())
	}
	return context.WithDeadline(context.Background(), deadline)
}

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "sigstore-kms-pudica is run by cosign: put it on PATH, and give cosign --key pudica://ID")
		os.Exit(2)
	}
	response, err := respond(os.Args[1:])
	if err != nil {
		response = fields{"errorMessage": err.Error()}
	}
	if json.NewEncoder(os.Stdout).Encode(response) != nil || err != nil {
		os.Exit(1)
	}
}
