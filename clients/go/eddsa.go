package pudica

import (
	"crypto"
	"errors"
	"fmt"
	"reflect"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

// MaxRequestSize is a daemon's limit in bytes. A request for Ed25519 holds the whole message.
const MaxRequestSize = 4 << 20

// As in crypto/ed25519, the hash is zero for the message itself, or SHA-512 for Ed25519ph.
func ed25519SignRequest(request message, _ crypto.PublicKey, input []byte, options crypto.SignerOpts) (message, error) {
	if options == nil || options.HashFunc() != 0 && options.HashFunc() != crypto.SHA512 {
		return nil, errors.New("pudica: an Ed25519 key signs the message itself with crypto.Hash(0), or as Ed25519ph its digest with crypto.SHA512")
	}
	if context := ed25519Context(options); context != "" {
		request = request.withBytes(pbSignRequestEd25519Context, []byte(context))
	}
	if options.HashFunc() == crypto.SHA512 {
		return request.withBytes(pbSignRequestDigest, input).withNumber(pbSignRequestEd25519ph, 1), nil
	}
	if len(request)+protowire.SizeTag(pbSignRequestData)+protowire.SizeBytes(len(input)) > MaxRequestSize {
		text := fmt.Sprintf("Ed25519 signs the whole message, and this one does not fit in a request of %d MiB; "+
			"sign its digest with crypto.SHA512, for Ed25519ph", MaxRequestSize>>20)
		const code = codes.ResourceExhausted
		return nil, &Error{Code: code, Reason: "TOO_LARGE", Message: text, status: status.Error(code, text)}
	}
	return request.withBytes(pbSignRequestData, input), nil
}

// ed25519.Options came with Go 1.20, and Debian 12 has 1.19. So any struct with its field will do.
func ed25519Context(options crypto.SignerOpts) string {
	if value := reflect.Indirect(reflect.ValueOf(options)); value.Kind() == reflect.Struct {
		if field := value.FieldByName("Context"); field.Kind() == reflect.String {
			return field.String()
		}
	}
	return ""
}
