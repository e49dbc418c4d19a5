// What a mechanism is made of. table.h finds the ones that the token offers.
#pragma once

#include <cstring>
#include <map>
#include <set>

#include "pkcs11/rpc/service.h"
#include "pkcs11/token/cryptoki.h"
#include "pkcs11/token/openssl_key.h"

namespace pudica::pkcs11 {

// A public key, taken apart.
struct ParsedKey {
  size_t bits = 0;
  size_t signature_size = 0;
  std::map<CK_ATTRIBUTE_TYPE, std::string> attributes;  // Those of its algorithm alone.
  // What a template may have in place of such a value.
  std::set<std::pair<CK_ATTRIBUTE_TYPE, std::string>> other_spellings;
};

// What an operation's Init has chosen.
struct Context {
  CK_FLAGS function;  // such as CKF_SIGN
  const MechanismParameters& parameters;
  const KeyRecord& record;
  const ParsedKey& public_key;
  const OpensslKey& openssl_key;
};

struct SizeRange {
  size_t least = 0;
  size_t most = 0;
};

Error bad_parameters(std::string message);
Result<MechanismParameters> no_parameters(Hash hash, const CK_MECHANISM& given);
SizeRange signature_size(const Context& context);

template <typename Parameters>
Result<Parameters> read_parameters(const CK_MECHANISM& given) {
  Parameters parameters{};
  if (given.pParameter == nullptr || given.ulParameterLen != sizeof parameters) {
    return bad_parameters("the mechanism's parameters are missing or have the wrong size");
  }
  std::memcpy(&parameters, given.pParameter, sizeof parameters);
  return parameters;
}

// The code that mechanisms share if they differ only in their hash. An input is the digest if the
// mechanism hashes, and otherwise the caller's bytes.
struct MechanismFamily {
  Use use = Use::kSign;                // What the daemon must allow the private key.
  std::string_view why_no_decryption;  // For the log, if programs may expect it.
  std::string_view for_longer_input;   // For the log: it follows the limit.
  Result<MechanismParameters> (*parse_parameters)(Hash, const CK_MECHANISM&) = no_parameters;
  // Whether the parameters suit the key and the function. Null if they always do.
  Result<> (*check_parameters)(const Context&) = nullptr;
  // Of the caller's bytes, where the mechanism does not hash them.
  SizeRange (*input_size)(const Context&) = nullptr;
  // Pads and checks those bytes. Null if they serve as they are.
  Result<std::string> (*prepare_input)(const Context&, std::string input) = nullptr;
  SizeRange (*output_size)(const Context&) = signature_size;
  // Signs or decrypts.
  Result<std::string> (*ask_daemon)(const Context&, std::string_view input, Service&) = nullptr;
  // These two are null if no mechanism of the family has the function.
  Result<> (*verify)(const Context&, std::string_view input, std::string_view signature) = nullptr;
  Result<std::string> (*encrypt)(const Context&, std::string_view input) = nullptr;
};

inline constexpr CK_FLAGS kSignAndVerify = CKF_SIGN | CKF_VERIFY;

struct Mechanism {
  CK_MECHANISM_TYPE type;
  CK_FLAGS functions;
  const MechanismFamily* family;
  Hash hash = Hash::kNone;  // What the module hashes the input with.
};

// Whether the daemon lets the private key be used for one of `functions` with this mechanism.
bool allows(const KeyRecord& key, const Mechanism& mechanism, CK_FLAGS functions);

}  // namespace pudica::pkcs11
