#include "keys/pkcs11_names.h"

namespace pudica::keys {
namespace {

std::set<std::string> present_among(std::initializer_list<std::optional<std::string>> names) {
  std::set<std::string> present;
  for (const std::optional<std::string>& name : names) {
    if (name) present.insert(*name);
  }
  return present;
}

}  // namespace

std::set<std::string> other_labels_of(const Key& key) {
  return present_among({key.pkcs11_label, key.public_key_names.label,
                        key.certificate_names.value_or(Pkcs11Names()).label});
}

std::set<std::string> other_pkcs11_ids_of(const Key& key) {
  return present_among({key.public_key_names.id, key.certificate_names.value_or(Pkcs11Names()).id});
}

void drop_needless_names(Key& key) {
  const auto drop = [&key](Pkcs11Names& names) {
    if (names.label == key.pkcs11_label.value_or(key.label)) names.label.reset();
    if (names.id == key.pkcs11_id) names.id.reset();
  };
  if (key.pkcs11_label == key.label) key.pkcs11_label.reset();
  drop(key.public_key_names);
  if (key.chain.empty()) key.certificate_names.reset();
  if (key.certificate_names) drop(*key.certificate_names);
}

}  // namespace pudica::keys
