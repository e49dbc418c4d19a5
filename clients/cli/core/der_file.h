// Reads one certificate, request, list or key from a file, as PEM, bare base64 or DER.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/secrets/secret.h"

namespace pudica::cli {

// Each way in which the file's bytes may hold DER.
Result<std::vector<Secret>> der_candidates(const std::string& path);

// `decode` is a d2i function, and `what` is "a certificate" or the like.
template <typename Owner, typename Decode>
Result<Owner> read_der_file(const std::string& path, Decode decode, std::string_view what) {
  for (const Secret& der : PUDICA_TRY(der_candidates(path))) {
    const uint8_t* cursor = byte_data(der.view());
    Owner object(decode(nullptr, &cursor, static_cast<int64_t>(der.size())));
    if (object) return object;
  }
  return Error{Category::kInvalidArgument, "INVALID_ARGUMENT",
               cat(quote(path), " does not hold ", what, " as PEM or DER")};
}

}  // namespace pudica::cli
