package pudica

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"path"
)

type keyType struct {
	// A pattern over the API's names, since an imported RSA key may have any size.
	pattern string
	// parsePublic reads a SubjectPublicKeyInfo.
	parsePublic func(der []byte) (crypto.PublicKey, error)
	// signRequest adds the arguments of crypto.Signer's Sign to a request that names the key.
	signRequest func(request message, public crypto.PublicKey, digest []byte, options crypto.SignerOpts) (message, error)
}

var keyTypes = []keyType{
	{"rsa-[0-9]*", parseAs[*rsa.PublicKey], rsaSignRequest},
	{"p256", parseAs[*ecdsa.PublicKey], ecdsaSignRequest},
	{"p384", parseAs[*ecdsa.PublicKey], ecdsaSignRequest},
	{"p521", parseAs[*ecdsa.PublicKey], ecdsaSignRequest},
	{"secp256k1", parseSecp256k1, ecdsaSignRequest},
	{"ed25519", parseAs[ed25519.PublicKey], ed25519SignRequest},
}

// keyTypeNamed returns nil for a type that has no row.
func keyTypeNamed(name string) *keyType {
	for i := range keyTypes {
		if matches, _ := path.Match(keyTypes[i].pattern, name); matches {
			return &keyTypes[i]
		}
	}
	return nil
}

// parseAs serves the types that crypto/x509 knows.
func parseAs[Public any](der []byte) (crypto.PublicKey, error) {
	public, err := x509.ParsePKIXPublicKey(der)
	if _, fits := public.(Public); err == nil && !fits {
		return nil, fmt.Errorf("a %T does not fit the key's type", public)
	}
	return public, err
}
