// Searches that may be meant for another token. p11-kit loads every installed module into each of
// its programs, and they search all tokens, so there a daemon's absence must cost nothing.
#pragma once

#include <vector>

#include "pkcs11/token/token.h"

namespace pudica::pkcs11 {

bool is_in_p11_kit(const void* code);

// For C_Initialize, while no other call runs.
void expect_searches_for_other_tokens(bool expected);

// If the search may be for another token and no daemon serves it, it finds nothing, at once.
Result<std::vector<CK_OBJECT_HANDLE>> find_objects(Token& token, const Template& wanted);

}  // namespace pudica::pkcs11
