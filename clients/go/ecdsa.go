package pudica

import "crypto"

// As in crypto/ecdsa, the options do not matter.
func ecdsaSignRequest(request message, _ crypto.PublicKey, digest []byte, _ crypto.SignerOpts) (message, error) {
	return request.withBytes(pbSignRequestDigest, digest), nil
}
