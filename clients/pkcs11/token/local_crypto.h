// What needs no private key, and so no daemon.
#pragma once

#include "pkcs11/token/mechanism.h"
#include "pkcs11/token/object.h"

namespace pudica::pkcs11 {

// `input` is a digest, or what the scheme takes in its place.
Result<> verify(const Key& key, Scheme scheme, const PaddingParameters& padding,
                std::string_view input, std::string_view signature);

Result<std::string> encrypt(const Key& key, Scheme scheme, const PaddingParameters& padding,
                            std::string_view input);

// The RSA or EC key whose numbers are in a template for C_CreateObject.
Result<Pkey> key_from_template(const Template& attributes, bool is_private);

}  // namespace pudica::pkcs11
