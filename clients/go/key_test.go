package pudica

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connectTo uses mutual TLS, unless `change` says otherwise.
func connectTo(t *testing.T, change func(*Config)) *Client {
	t.Helper()
	if os.Getenv("PUDICA_TEST_SOCKET") == "" {
		t.Skip("needs the daemons that tests/e2e/clients/test_go_client.py starts")
	}
	config, err := LoadConfig("")
	check(t, err)
	if change != nil {
		change(&config)
	}
	client, err := NewClient(config)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func keyOf(t *testing.T, client *Client, id string) *Key {
	t.Helper()
	key, err := client.Key(context.Background(), id)
	check(t, err)
	return key
}

func TestCertificates(t *testing.T) {
	for id, algorithms := range map[string][]x509.SignatureAlgorithm{
		"rsa":     {x509.SHA256WithRSA, x509.SHA512WithRSA, x509.SHA384WithRSAPSS},
		"ec":      {x509.ECDSAWithSHA256, x509.ECDSAWithSHA512},
		"p384":    {x509.ECDSAWithSHA384},
		"p521":    {x509.ECDSAWithSHA512, x509.ECDSAWithSHA256},
		"ed25519": {x509.PureEd25519},
	} {
		key := keyOf(t, connectTo(t, nil), id)
		for _, algorithm := range algorithms {
			model := &x509.Certificate{SerialNumber: big.NewInt(1), SignatureAlgorithm: algorithm, IsCA: true, BasicConstraintsValid: true}
			der, err := x509.CreateCertificate(rand.Reader, model, model, key.Public(), key)
			check(t, err)
			made, err := x509.ParseCertificate(der)
			check(t, err)
			check(t, made.CheckSignatureFrom(made))
		}
		der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
		check(t, err)
		request, err := x509.ParseCertificateRequest(der)
		check(t, err)
		check(t, request.CheckSignature())
	}
}

func TestTLS(t *testing.T) {
	for _, label := range []string{"rsa", "An EC key", "p521", "ed25519"} {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			t.Run(fmt.Sprintf("%s %x", label, version), func(t *testing.T) {
				key, err := connectTo(t, nil).KeyByLabel(context.Background(), label)
				check(t, err)
				certificate, err := key.TLSCertificate()
				check(t, err)
				root, err := x509.ParseCertificate(key.Chain[2])
				check(t, err)
				roots := x509.NewCertPool()
				roots.AddCert(root)

				near, far := net.Pipe()
				defer near.Close()
				go tls.Server(far, &tls.Config{Certificates: []tls.Certificate{certificate}}).Handshake()
				settings := &tls.Config{RootCAs: roots, ServerName: "localhost", MinVersion: version, MaxVersion: version}
				check(t, tls.Client(near, settings).Handshake())
			})
		}
	}
}

func TestRSA(t *testing.T) {
	key := keyOf(t, connectTo(t, nil), "rsa")
	public := key.Public().(*rsa.PublicKey)
	digest := make([]byte, 32)

	signature, err := key.Sign(nil, digest, &rsa.PSSOptions{Hash: crypto.SHA256})
	check(t, err)
	check(t, rsa.VerifyPSS(public, crypto.SHA256, digest, signature, &rsa.PSSOptions{SaltLength: 222}))
	signature, err = key.Sign(nil, digest, crypto.Hash(0))
	check(t, err)
	check(t, rsa.VerifyPKCS1v15(public, 0, digest, signature))

	ciphertext, err := rsa.EncryptOAEP(sha256.New(), rand.Reader, public, []byte("secret"), []byte("label"))
	check(t, err)
	plaintext, err := key.Decrypt(nil, ciphertext, &rsa.OAEPOptions{Hash: crypto.SHA256, Label: []byte("label")})
	if err != nil || !bytes.Equal(plaintext, []byte("secret")) {
		t.Errorf("got %q, %v", plaintext, err)
	}
	if _, err = key.Decrypt(nil, ciphertext, &rsa.OAEPOptions{Hash: crypto.SHA256}); !errors.Is(err, rsa.ErrDecryption) {
		t.Errorf("with the wrong label, got %v", err)
	}
	if _, err = key.Decrypt(nil, ciphertext, nil); err == nil {
		t.Error("PKCS#1 v1.5 decryption was not refused")
	}
}

func TestUnknownKeyType(t *testing.T) {
	client := connectTo(t, func(config *Config) { config.Endpoints = []string{os.Getenv("PUDICA_TEST_NEWER")} })
	_, err := client.Key(context.Background(), "future")
	if err == nil || !strings.Contains(err.Error(), `"future" has the type "brainpool-p256", which this library does not know`) {
		t.Errorf("got %v", err)
	}
	_, err = keyOf(t, client, "ec").Sign(nil, make([]byte, 32), crypto.SHA256)
	check(t, err)
}

// It stands in for ed25519.Options, which Go 1.19 lacks.
type withContext struct {
	crypto.Hash
	Context string
}

func TestEd25519(t *testing.T) {
	key := keyOf(t, connectTo(t, nil), "ed25519")
	public := key.Public().(ed25519.PublicKey)
	for _, text := range [][]byte{nil, make([]byte, 64)} {
		signature, err := key.Sign(nil, text, crypto.Hash(0))
		check(t, err)
		if !ed25519.Verify(public, text, signature) {
			t.Errorf("the signature of %d bytes is wrong", len(text))
		}
	}
	for _, options := range []crypto.SignerOpts{crypto.SHA512, withContext{0, "c"}, &withContext{0, "c"}} {
		signature, err := key.Sign(nil, make([]byte, 64), options)
		check(t, err)
		if ed25519.Verify(public, make([]byte, 64), signature) {
			t.Errorf("the options %v were ignored", options)
		}
	}
	for _, options := range []crypto.SignerOpts{nil, crypto.SHA256} {
		if _, err := key.Sign(nil, make([]byte, 32), options); err == nil || !strings.Contains(err.Error(), "the message itself") {
			t.Errorf("with %v, got %v", options, err)
		}
	}
	_, err := key.Sign(nil, make([]byte, 32), crypto.SHA512)
	expectFailure(t, err, codes.InvalidArgument, "BAD_DIGEST")
}

func TestEd25519FillsARequestAndSendsNoMore(t *testing.T) {
	client := connectTo(t, nil)
	key := keyOf(t, client, "ed25519")
	// Two bytes precede the key's name, and five the message.
	longest := make([]byte, MaxRequestSize-len(key.reference)-7)
	signature, err := key.Sign(nil, longest, crypto.Hash(0))
	check(t, err)
	if !ed25519.Verify(key.Public().(ed25519.PublicKey), longest, signature) {
		t.Error("the signature is wrong")
	}

	client.Close()
	_, err = key.Sign(nil, append(longest, 0), crypto.Hash(0))
	expectFailure(t, err, codes.ResourceExhausted, "TOO_LARGE")
	if text := err.Error(); !strings.Contains(text, "4 MiB") || !strings.Contains(text, "Ed25519ph") || status.Code(err) != codes.ResourceExhausted {
		t.Errorf("got %v", err)
	}
}

func TestSecp256k1(t *testing.T) {
	client := connectTo(t, nil)
	key, other := keyOf(t, client, "secp256k1"), keyOf(t, client, "ec")
	public := key.Public().(Secp256k1PublicKey)
	if !public.Equal(keyOf(t, client, "secp256k1").Public()) || public.Equal(other.Public()) || public.Equal(Secp256k1PublicKey{4}) {
		t.Error("Equal is wrong")
	}
	if len(public) != 65 || !bytes.HasSuffix(key.PublicDER, public) {
		t.Errorf("%x is not the point of %x", public, key.PublicDER)
	}
	for _, der := range [][]byte{nil, other.PublicDER, key.PublicDER[:87], append(key.PublicDER[:88:88], 0)} {
		if _, err := parseSecp256k1(der); err == nil {
			t.Errorf("%x was taken", der)
		}
	}

	// The standard library cannot verify on this curve.
	folder, digest := t.TempDir(), sha256.Sum256(nil)
	signature, err := key.Sign(nil, digest[:], crypto.SHA256)
	check(t, err)
	check(t, os.WriteFile(folder+"/key", key.PublicDER, 0o600))
	check(t, os.WriteFile(folder+"/signature", signature, 0o600))
	check(t, exec.Command("openssl", "dgst", "-sha256", "-verify", folder+"/key", "-signature", folder+"/signature").Run())
}
