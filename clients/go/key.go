package pudica

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"io"
)

// Key is a private key in the daemon. It stays bound to one key, even if that key's label moves.
type Key struct {
	ID, UID, Label string
	// Type is the API's name, such as "p256" or "rsa-3072".
	Type string
	// PublicDER is the public key as a SubjectPublicKeyInfo, which crypto/x509 cannot write for secp256k1.
	PublicDER []byte
	// Chain holds certificates in DER, the key's own first, as they were when the key was fetched.
	Chain [][]byte

	client    *Client
	reference message
	keyType   *keyType
	public    crypto.PublicKey
}

var (
	_ crypto.Signer    = (*Key)(nil)
	_ crypto.Decrypter = (*Key)(nil)
)

// Key fetches the key that has an ID.
func (c *Client) Key(ctx context.Context, id string) (*Key, error) {
	return c.fetch(ctx, message{}.withBytes(pbKeyRefID, []byte(id)))
}

// KeyByLabel fetches the key that has a label now.
func (c *Client) KeyByLabel(ctx context.Context, label string) (*Key, error) {
	return c.fetch(ctx, message{}.withBytes(pbKeyRefLabel, []byte(label)))
}

// CreateKey generates a key that signs. The type is the API's name, such as "p256" or "rsa-3072".
func (c *Client) CreateKey(ctx context.Context, id, keyType string) (*Key, error) {
	requestID, err := newRequestID()
	if err != nil {
		return nil, err
	}
	return c.callForKey(ctx, "CreateKey", message{}.
		withBytes(pbCreateKeyRequestID, []byte(id)).
		withBytes(pbCreateKeyRequestType, []byte(keyType)).
		withBytes(pbCreateKeyRequestRequestID, requestID))
}

// It makes a request safe to repeat.
func newRequestID() ([]byte, error) {
	var id [16]byte
	if _, err := rand.Read(id[:]); err != nil {
		return nil, fmt.Errorf("pudica: %w", err)
	}
	return []byte(hex.EncodeToString(id[:])), nil
}

func (c *Client) fetch(ctx context.Context, reference message) (*Key, error) {
	return c.callForKey(ctx, "GetPublicKey", message{}.withBytes(pbGetKeyRequestKey, reference))
}

func (c *Client) callForKey(ctx context.Context, method string, request message) (*Key, error) {
	answer, err := c.call(ctx, method, request)
	if err != nil {
		return nil, err
	}
	key := message(answer.get(pbKeyResponseKey))
	id, typeName := string(key.get(pbKeyID)), string(key.get(pbKeyType))
	row := keyTypeNamed(typeName)
	if row == nil {
		return nil, fmt.Errorf("pudica: key %q has the type %q, which this library does not know; upgrade it", id, typeName)
	}
	public, err := row.parsePublic(key.get(pbKeyPublicKey))
	if err != nil {
		return nil, fmt.Errorf("pudica: cannot use the public key: %w", err)
	}
	return &Key{
		ID:        id,
		UID:       string(key.get(pbKeyUID)),
		Label:     string(key.get(pbKeyLabel)),
		Type:      typeName,
		PublicDER: append([]byte(nil), key.get(pbKeyPublicKey)...),
		Chain:     key.all(pbKeyCertificateChain),
		client:    c,
		reference: message{}.withBytes(pbKeyRefID, key.get(pbKeyID)).withBytes(pbKeyRefUID, key.get(pbKeyUID)),
		keyType:   row,
		public:    public,
	}, nil
}

// Public returns an *rsa.PublicKey, an *ecdsa.PublicKey, an ed25519.PublicKey or a Secp256k1PublicKey.
func (k *Key) Public() crypto.PublicKey { return k.public }

// TLSCertificate pairs the key with its chain, for a tls.Config.
func (k *Key) TLSCertificate() (tls.Certificate, error) {
	if len(k.Chain) == 0 {
		return tls.Certificate{}, fmt.Errorf("pudica: key %s has no certificate; see `pudica key set-chain`", k.ID)
	}
	leaf, err := x509.ParseCertificate(k.Chain[0])
	// Given a Decrypter, crypto/tls would offer RSA key exchange, which needs PKCS#1 v1.5.
	return tls.Certificate{Certificate: k.Chain, PrivateKey: struct{ crypto.Signer }{k}, Leaf: leaf}, err
}

// Sign signs a digest, or for Ed25519 a message, as the standard library's keys do. The daemon has
// its own randomness.
func (k *Key) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return k.SignContext(context.Background(), digest, options)
}

// SignContext is Sign with a context, which may end it before the client's timeout does.
func (k *Key) SignContext(ctx context.Context, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	request, err := k.keyType.signRequest(message{}.withBytes(pbSignRequestKey, k.reference), k.public, digest, options)
	if err != nil {
		return nil, err
	}
	answer, err := k.client.call(ctx, "Sign", request)
	return answer.get(pbSignResponseSignature), err
}
