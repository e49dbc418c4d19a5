package pudica

import (
	"context"
	"crypto"
	"crypto/rsa"
	"errors"
	"fmt"
	"io"
	"reflect"
)

var hashes = map[crypto.Hash]int{
	crypto.SHA1:   pbHashSHA1,
	crypto.SHA224: pbHashSHA224,
	crypto.SHA256: pbHashSHA256,
	crypto.SHA384: pbHashSHA384,
	crypto.SHA512: pbHashSHA512,
}

func hashNumber(hash crypto.Hash) (int, error) {
	if number, known := hashes[hash]; known {
		return number, nil
	}
	return 0, fmt.Errorf("pudica: %v is neither SHA-1 nor SHA-2", hash)
}

func rsaSignRequest(request message, public crypto.PublicKey, digest []byte, options crypto.SignerOpts) (message, error) {
	if options == nil {
		return nil, errors.New("pudica: an RSA signature needs a crypto.Hash or *rsa.PSSOptions")
	}
	pss, isPSS := options.(*rsa.PSSOptions)
	if !isPSS && options.HashFunc() == 0 {
		return request.withBytes(pbSignRequestDigestInfo, digest), nil
	}
	hash, err := hashNumber(options.HashFunc())
	if err != nil {
		return nil, err
	}
	request = request.withBytes(pbSignRequestDigest, digest).withNumber(pbSignRequestHash, hash)
	if isPSS {
		salt := pss.SaltLength
		switch salt {
		case rsa.PSSSaltLengthAuto:
			salt = (public.(*rsa.PublicKey).N.BitLen()+6)/8 - pss.Hash.Size() - 2
		case rsa.PSSSaltLengthEqualsHash:
			salt = pss.Hash.Size()
		}
		request = request.withNumber(pbSignRequestPadding, pbPaddingPSS).withNumber(pbSignRequestPSSSaltLength, salt)
	}
	return request, nil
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
	request := message{}.withBytes(pbDecryptRequestKey, k.reference).
		withBytes(pbDecryptRequestCiphertext, ciphertext).
		withNumber(pbDecryptRequestHash, hash).
		withBytes(pbDecryptRequestOAEPLabel, oaep.Label)
	// The field came with Go 1.20, and Debian 12 has 1.19.
	if field := reflect.ValueOf(*oaep).FieldByName("MGFHash"); field.IsValid() && !field.IsZero() {
		if hash, err = hashNumber(crypto.Hash(field.Uint())); err != nil {
			return nil, err
		}
		request = request.withNumber(pbDecryptRequestMGF1Hash, hash)
	}

	answer, err := k.client.call(ctx, "Decrypt", request)
	var failure *Error
	if errors.As(err, &failure) && failure.Reason == "DECRYPTION_FAILED" {
		return nil, rsa.ErrDecryption
	}
	return answer.get(pbDecryptResponsePlaintext), err
}
