// The names that a key's objects have in PKCS#11, where those are not the key's label and CKA_ID.
#pragma once

#include <set>
#include <string>

#include "keys/key.h"

namespace pudica::keys {

std::set<std::string> other_labels_of(const Key& key);
std::set<std::string> other_pkcs11_ids_of(const Key& key);

// Drops each name that says nothing new, so that it follows the key's from now on.
void drop_needless_names(Key& key);

// Between Pkcs11Names and the API's or the store's message of that name.
template <typename Message>
Pkcs11Names names_in(const Message& message) {
  Pkcs11Names names;
  if (message.has_label()) names.label = message.label();
  if (message.has_id()) names.id = message.id();
  return names;
}

template <typename Message>
void put_names(const Pkcs11Names& names, Message& message) {
  if (names.label) message.set_label(*names.label);
  if (names.id) message.set_id(*names.id);
}

// Into the API's or the store's message for a key.
template <typename Message>
void put_pkcs11_names(const Key& key, Message& message) {
  if (key.pkcs11_label) message.set_pkcs11_label(*key.pkcs11_label);
  if (key.public_key_names.label || key.public_key_names.id) {
    put_names(key.public_key_names, *message.mutable_public_key_names());
  }
  if (key.certificate_names)
    put_names(*key.certificate_names, *message.mutable_certificate_names());
  for (const std::string& label : key.yielding_labels) message.add_yielding_labels(label);
}

// Out of any message that has these three fields.
template <typename Message>
void take_pkcs11_names(const Message& message, auto& key_or_edit) {
  if (message.has_pkcs11_label()) key_or_edit.pkcs11_label = message.pkcs11_label();
  if (message.has_public_key_names()) {
    key_or_edit.public_key_names = names_in(message.public_key_names());
  }
  if (message.has_certificate_names()) {
    key_or_edit.certificate_names = names_in(message.certificate_names());
  }
}

}  // namespace pudica::keys
