// The types of key that SSH and Pudica share, and how SSH writes their keys and signatures.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "shared/base/openssl.h"
#include "shared/key_files/ssh_wire.h"
#include "shared/key_types/digest.h"

namespace pudica::ssh {

struct KeyForm;

// An agent's client gets the first whose flag it has set. A key's last one needs none.
struct SignatureForm {
  uint32_t flag;
  std::string_view name;  // Empty if it is the key's.
  Hash hash;              // kNone for a type that signs the message itself
};

struct Family {
  size_t public_field_count;
  // From the subjectPublicKey of a SubjectPublicKeyInfo.
  std::string (*public_fields)(const KeyForm& form, std::string_view key);
  // Null if they make no key. Whether that is a sound one is for to_record to say.
  Pkey (*read_private_fields)(const KeyForm& form, Reader& fields);
  // From the signature as the API gives it by default.
  std::string (*signature_fields)(std::string_view signature);
};

struct KeyForm {
  std::string_view name;  // "ssh-ed25519"
  const char* title;      // A KeyType's curve, or else its algorithm's name.
  const Family& family;
  std::span<const SignatureForm> signatures;
};

// Null if there is none.
const KeyForm* key_form_named(std::string_view name);

// The key of a SubjectPublicKeyInfo as SSH sends it: its form's name, and then its fields.
Result<std::string> public_key_blob(std::string_view key_info);

}  // namespace pudica::ssh
