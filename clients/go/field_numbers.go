package pudica

// The numbers of proto/pudica/v1 that the package needs. They are so few that it does without
// generated code, which would also clash with a copy that the program generates for itself.
//
// A name is "pb", then a message and its field, or an enum's value. By those names,
// tests/e2e/clients/test_field_numbers.py checks each line.
const (
	pbKeyRefID    = 1
	pbKeyRefLabel = 2
	pbKeyRefUID   = 3

	pbGetKeyRequestKey = 1
	pbKeyResponseKey   = 1

	pbCreateKeyRequestID        = 1
	pbCreateKeyRequestType      = 2
	pbCreateKeyRequestRequestID = 4

	pbKeyID               = 1
	pbKeyUID              = 2
	pbKeyLabel            = 3
	pbKeyType             = 4
	pbKeyPublicKey        = 6
	pbKeyCertificateChain = 10

	pbSignRequestKey            = 1
	pbSignRequestData           = 2
	pbSignRequestDigest         = 3
	pbSignRequestDigestInfo     = 4
	pbSignRequestHash           = 5
	pbSignRequestPadding        = 6
	pbSignRequestPSSSaltLength  = 7
	pbSignRequestEd25519ph      = 10
	pbSignRequestEd25519Context = 11
	pbSignResponseSignature     = 1

	pbDecryptRequestKey        = 1
	pbDecryptRequestCiphertext = 2
	pbDecryptRequestHash       = 3
	pbDecryptRequestMGF1Hash   = 4
	pbDecryptRequestOAEPLabel  = 5
	pbDecryptResponsePlaintext = 1

	pbRequestApprovalRequestKey       = 1
	pbRequestApprovalRequestTerms     = 2
	pbRequestApprovalRequestRequestID = 3
	pbApprovalRefID                   = 1
	pbApprovalResponseApproval        = 1

	pbApprovalID            = 1
	pbApprovalKeyID         = 2
	pbApprovalKeyUID        = 3
	pbApprovalTerms         = 4
	pbApprovalRequester     = 5
	pbApprovalState         = 6
	pbApprovalUsed          = 7
	pbApprovalGrantsMissing = 9
	pbApprovalExpireTime    = 13

	pbApprovalTermsAction  = 1
	pbApprovalTermsUses    = 2
	pbApprovalTermsMinutes = 3
	pbApprovalTermsDigest  = 4
	pbApprovalTermsNote    = 5

	pbApprovalActionUse    = 1
	pbApprovalActionDelete = 2
	pbApprovalActionUpdate = 3

	pbApprovalStatePending = 1
	pbApprovalStateOpen    = 2
	pbApprovalStateSpent   = 3
	pbApprovalStateDenied  = 4
	pbApprovalStateExpired = 5

	pbHashSHA1   = 1
	pbHashSHA224 = 2
	pbHashSHA256 = 3
	pbHashSHA384 = 4
	pbHashSHA512 = 5

	pbPaddingPSS = 2
)
