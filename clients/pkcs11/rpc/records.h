// Keys and certificates as the daemon describes them. proto/pudica/v1 explains the fields.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pkcs11/rpc/field_numbers.h"

namespace pudica::pkcs11 {

using Use = api::Operation;

// A CKA_LABEL and a CKA_ID, either of which may be left open.
struct OptionalNames {
  [[nodiscard]] bool empty() const { return !label && !id; }

  std::optional<std::string> label;
  std::optional<std::string> id;
};

struct KeyRecord {
  std::string id;
  std::string uid;
  std::string label;  // Its CKA_LABEL.
  std::string type;
  std::string public_key;
  std::string pkcs11_id;
  std::vector<std::string> chain;
  std::vector<Use> uses;
  bool enabled = false;
  bool deleted = false;
  bool generated = false;
  OptionalNames public_key_names;
  std::optional<OptionalNames> certificate_names;
  std::vector<std::string> yielding_labels;
  std::optional<size_t> session_node;  // For a session key: which of the endpoints has it.
};

struct CertificateRecord {
  std::string owner;
  std::string id;
  std::string der;
  std::string label;
  std::string pkcs11_id;
  bool label_yields = false;
};

KeyRecord decode_key(const std::string& message);
CertificateRecord decode_certificate(const std::string& message);

}  // namespace pudica::pkcs11
