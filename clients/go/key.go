package pudica

import (
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"reflect"
)

// Key is a private key in the daemon. It stays bound to one key, even if that key's label moves.
type Key struct {
	ID, UID, Label string
	// Chain holds certificates in DER, the key's own first, as they were when the key was fetched.
	Chain [][]byte

	client    *Client
	reference message
	public    crypto.PublicKey
}

var (
	_ crypto.Signer    = (*Key)(nil)
	_ crypto.Decrypter = (*Key)(nil)
)

// The values of the API's enum Hash.
var hashes = map[crypto.Hash]int{
	crypto.SHA1: 1, crypto.SHA224: 2, crypto.SHA256: 3, crypto.SHA384: 4, crypto.SHA512: 5,
}

func hashNumber(hash crypto.Hash) (int, error) {
	if number, known := hashes[hash]; known {
		return number, nil
	}
	return 0, fmt.Errorf("pudica: %v is neither SHA-1 nor SHA-2", hash)
}

// Key fetches the key that has an ID.
func (c *Client) Key(ctx context.Context, id string) (*Key, error) {
	return c.fetch(ctx, message{}.withBytes(refID, []byte(id)))
}

// KeyByLabel fetches the key that has a label now.
func (c *Client) KeyByLabel(ctx context.Context, label string) (*Key, error) {
	return c.fetch(ctx, message{}.withBytes(refLabel, []byte(label)))
}

func (c *Client) fetch(ctx context.Context, reference message) (*Key, error) {
	answer, err := c.call(ctx, "GetPublicKey", message{}.withBytes(requestKey, reference))
	if err != nil {
		return nil, err
	}
	key := message(answer.get(answerPayload))
	public, err := x509.ParsePKIXPublicKey(key.get(keyPublic))
	if err != nil {
		return nil, fmt.Errorf("pudica: cannot use the public key: %w", err)
	}
	return &Key{
		ID:        string(key.get(keyID)),
		UID:       string(key.get(keyUID)),
		Label:     string(key.get(keyLabel)),
		Chain:     key.all(keyChain),
		client:    c,
		reference: message{}.withBytes(refID, key.get(keyID)).withBytes(refUID, key.get(keyUID)),
		public:    public,
	}, nil
}

// Public returns an *rsa.PublicKey or an *ecdsa.PublicKey.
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

// Sign signs a digest as the standard library's keys do. The daemon has its own randomness.
func (k *Key) Sign(_ io.Reader, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	return k.SignContext(context.Background(), digest, options)
}

// SignContext is Sign with a context, which may end it before the client's timeout does.
func (k *Key) SignContext(ctx context.Context, digest []byte, options crypto.SignerOpts) ([]byte, error) {
	request := message{}.withBytes(requestKey, k.reference)
	public, isRSA := k.public.(*rsa.PublicKey)
	if !isRSA {
		return k.use(ctx, "Sign", request.withBytes(signDigest, digest))
	}
	if options == nil {
		return nil, errors.New("pudica: an RSA signature needs a crypto.Hash or *rsa.PSSOptions")
	}
	pss, isPSS := options.(*rsa.PSSOptions)
	if !isPSS && options.HashFunc() == 0 {
		return k.use(ctx, "Sign", request.withBytes(signDigestInfo, digest))
	}
	hash, err := hashNumber(options.HashFunc())
	if err != nil {
		return nil, err
	}
	request = request.withBytes(signDigest, digest).withNumber(signHash, hash)
	if isPSS {
		salt := pss.SaltLength
		switch salt {
		case rsa.PSSSaltLengthAuto:
			salt = (public.N.BitLen()+6)/8 - pss.Hash.Size() - 2
		case rsa.PSSSaltLengthEqualsHash:
			salt = pss.Hash.Size()
		}
		request = request.withNumber(signPadding, paddingPSS).withNumber(signSaltLength, salt)
	}
	return k.use(ctx, "Sign", request)
}

// Decrypt takes *rsa.OAEPOptions only: Pudica leaves out PKCS#1 v1.5 decryption.
// Bad padding gives rsa.ErrDecryption.
func (k *Key) Decrypt(_ io.Reader, ciphertext []byte, options crypto.DecrypterOpts) ([]byte, error) {
	return k.DecryptContext(context.Background(), ciphertext, options)
}

// DecryptContext is Decrypt with a context.
func (k *Key) DecryptContext(ctx context.Context, ciphertext []byte, options crypto.DecrypterOpts) ([]byte, error) {
	oaep, _ := options.(*rsa.OAEPOptions)
	if oaep == nil {
		return nil, errors.New("pudica: only OAEP can be decrypted; pass *rsa.OAEPOptions")
	}
	hash, err := hashNumber(oaep.Hash)
	if err != nil {
		return nil, err
	}
	request := message{}.withBytes(requestKey, k.reference).withBytes(decryptCiphertext, ciphertext).
		withNumber(decryptHash, hash).withBytes(decryptLabel, oaep.Label)
	// The field came with Go 1.20, and Debian 12 has 1.19.
	if field := reflect.ValueOf(*oaep).FieldByName("MGFHash"); field.IsValid() && !field.IsZero() {
		if hash, err = hashNumber(crypto.Hash(field.Uint())); err != nil {
			return nil, err
		}
		request = request.withNumber(decryptMGF1Hash, hash)
	}

	plaintext, err := k.use(ctx, "Decrypt", request)
	var failure *Error
	if errors.As(err, &failure) && failure.Reason == "DECRYPTION_FAILED" {
		return nil, rsa.ErrDecryption
	}
	return plaintext, err
}

func (k *Key) use(ctx context.Context, method string, request message) ([]byte, error) {
	answer, err := k.client.call(ctx, method, request)
	return answer.get(answerPayload), err
}
