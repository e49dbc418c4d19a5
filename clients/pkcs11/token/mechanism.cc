#include "pkcs11/token/mechanism.h"

#include <algorithm>

namespace pudica::pkcs11 {

Error bad_parameters(std::string message) {
  return failure(CKR_MECHANISM_PARAM_INVALID, std::move(message));
}

Result<MechanismParameters> no_parameters(Hash hash, const CK_MECHANISM& given) {
  if (given.pParameter != nullptr && given.ulParameterLen != 0) {
    return bad_parameters("the mechanism takes no parameters");
  }
  return MechanismParameters{.hash = hash};
}

SizeRange signature_size(const Context& context) {
  return {context.public_key.signature_size, context.public_key.signature_size};
}

bool allows(const KeyRecord& key, const Mechanism& mechanism, CK_FLAGS functions) {
  return (mechanism.functions & functions & (CKF_SIGN | CKF_DECRYPT)) != 0 &&
         std::ranges::count(key.uses, mechanism.family->use) != 0;
}

}  // namespace pudica::pkcs11
