// Looks into PKCS#8 and SEC1 where OpenSSL makes no key of them, to tell a sound key of a type that
// it does not know from a damaged one.
#pragma once

#include <optional>
#include <string_view>

#include "shared/base/openssl.h"

namespace pudica {

using KeyInfo = Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>;

// Null unless `der` is PKCS#8, of either version and any algorithm.
KeyInfo parse_key_info(std::string_view der);

// Each gives an UNSUPPORTED_KEY that names the algorithm or curve, unless that is an offered one.
std::optional<Error> foreign_type_of_key_info(const PKCS8_PRIV_KEY_INFO* info);
std::optional<Error> foreign_type_of_sec1(std::string_view der);

}  // namespace pudica
