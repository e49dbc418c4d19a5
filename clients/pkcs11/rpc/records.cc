#include "pkcs11/rpc/records.h"

#include "pkcs11/rpc/message.h"

namespace pudica::pkcs11 {
namespace {

OptionalNames decode_names(const std::string& message) {
  using enum api::Pkcs11Names;
  return {value_if_set(message, kLabel), value_if_set(message, kId)};
}

}  // namespace

KeyRecord decode_key(const std::string& message) {
  using enum api::Key;
  KeyRecord key{
      .id = value_of(message, kId),
      .uid = value_of(message, kUid),
      .label = value_if_set(message, kPkcs11Label).value_or(value_of(message, kLabel)),
      .type = value_of(message, kType),
      .public_key = value_of(message, kPublicKey),
      .pkcs11_id = value_of(message, kPkcs11Id),
      .chain = values_of(message, kCertificateChain),
      .enabled = has_number(message, kState, api::KeyState::kEnabled),
      .deleted = has_number(message, kState, api::KeyState::kDeleted),
      .generated = has_number(message, kProvenance, api::Provenance::kGeneratedInEngine) ||
                   has_number(message, kProvenance, api::Provenance::kGeneratedOnHost),
      .public_key_names = decode_names(value_of(message, kPublicKeyNames)),
      .yielding_labels = values_of(message, kYieldingLabels)};
  if (const auto names = value_if_set(message, kCertificateNames)) {
    key.certificate_names = decode_names(*names);
  }
  // A packed list of small numbers has one byte for each.
  for (const char use : value_of(message, kAllowedOperations)) {
    key.uses.push_back(static_cast<Use>(use));
  }
  return key;
}

CertificateRecord decode_certificate(const std::string& message) {
  using enum api::Certificate;
  return {.owner = value_of(message, kOwner),
          .id = value_of(message, kId),
          .der = value_of(message, kDer),
          .label = value_of(message, kPkcs11Label),
          .pkcs11_id = value_of(message, kPkcs11Id),
          .label_yields = has_number(message, kLabelYields, true)};
}

}  // namespace pudica::pkcs11
