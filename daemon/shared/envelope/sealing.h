// The constructions of engine/record.h, made with OpenSSL. `library` may be null for the default.
#pragma once

#include <openssl/types.h>

#include <span>
#include <string>
#include <string_view>

#include "engine/record.h"
#include "shared/base/result.h"
#include "shared/key_types/key_type.h"

namespace pudica {

// AES-256-CMAC; writes PUDICA_TAG_SIZE bytes.
Result<> cmac(std::string_view key, std::string_view message, uint8_t* tag, OSSL_LIB_CTX* library);

// A cipher key followed by a MAC key.
Result<Secret> derive(std::string_view root, std::string_view label, std::string_view context,
                      OSSL_LIB_CTX* library);

// Random bytes that differ from one record or context to another even if the generator repeats, as
// it does after a virtual machine's snapshot.
Result<Secret> fresh_bytes(size_t size, const PlainRecord& record, std::string_view context);

// Seals under a fresh identifier, or marks the record as bound and takes `bound_identifier`.
Result<std::string> seal_record(const PlainRecord& record, pudica_purpose purpose,
                                std::string_view root, uint32_t epoch, OSSL_LIB_CTX* library,
                                std::string_view bound_identifier = {});

// Unseals a signing key's record.
Result<PlainRecord> open_record(std::string_view record, std::string_view master_key);

}  // namespace pudica
