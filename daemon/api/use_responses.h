// The responses to Sign, SignBatch, SignStream, Decrypt and RawRsa, as bytes.
//
// Generated classes would allocate each string, and then copy it, so the fields are appended here.
#pragma once

#include <span>
#include <string>

#include "policy/key_operations.h"
#include "signer/helper.h"

namespace pudica::api {

// A SignResponse, DecryptResponse or RawRsaResponse, which are laid out alike.
Result<std::string> single_response(const policy::Answer& answer, const Protection& protection);

std::string batch_response(std::span<const policy::Answer> answers, const Protection& protection);

std::string stream_response(uint64_t tag, const policy::Answer& answer,
                            const Protection& protection);

}  // namespace pudica::api
