package pudica

import (
	"bytes"
	"crypto"
	"errors"
)

// Secp256k1PublicKey is a point in SEC 1's uncompressed form, which is what the libraries for this
// curve parse. It is no *ecdsa.PublicKey, because crypto/elliptic cannot compute on the curve.
type Secp256k1PublicKey []byte

// Equal reports whether the other is the same key, as the standard library's public keys do.
func (k Secp256k1PublicKey) Equal(other crypto.PublicKey) bool {
	point, isSameCurve := other.(Secp256k1PublicKey)
	return isSameCurve && bytes.Equal(k, point)
}

// A SubjectPublicKeyInfo up to its point: id-ecPublicKey, the curve 1.3.132.0.10, and the lengths.
const secp256k1Prefix = "\x30\x56\x30\x10\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x05\x2b\x81\x04\x00\x0a\x03\x42\x00"

func parseSecp256k1(der []byte) (crypto.PublicKey, error) {
	const pointSize = 1 + 2*32
	if !bytes.HasPrefix(der, []byte(secp256k1Prefix+"\x04")) || len(der) != len(secp256k1Prefix)+pointSize {
		return nil, errors.New("it is no uncompressed point of secp256k1")
	}
	return append(Secp256k1PublicKey(nil), der[len(secp256k1Prefix):]...), nil
}
