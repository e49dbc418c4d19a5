#include "shared/key_types/fields.h"

#include "shared/base/text.h"
#include "shared/key_types/der.h"

namespace pudica {

Error unsupported_key(std::string_view message) {
  return {Category::kInvalidArgument, "UNSUPPORTED_KEY", std::string(message)};
}

Error inconsistent_key(std::string_view flaw) {
  return {Category::kInvalidArgument, "INCONSISTENT_KEY",
          cat("the key is inconsistent: ", flaw, "; get an undamaged copy")};
}

Bignum number_in(const EVP_PKEY* key, const char* name) {
  BIGNUM* number = nullptr;
  if (EVP_PKEY_get_bn_param(key, name, &number) == 1) BN_set_flags(number, BN_FLG_CONSTTIME);
  return Bignum(number);
}

PlainRecord empty_record(const KeyType& type) {
  const pudica_record_layout layout = pudica_record_layout_of(type.shape);
  return {type.shape, std::string(layout.private_offset - layout.public_offset, '\0'),
          Secret(layout.tag_offset - layout.private_offset)};
}

Result<> put_field(const BIGNUM* number, uint8_t* field, size_t size) {
  return check_openssl(BN_bn2lebinpad(number, field, static_cast<int>(size)) >= 0,
                       "write a number");
}

std::pair<std::string, std::string> public_numbers(std::string_view public_part) {
  const auto middle = public_part.rbegin() + std::ssize(public_part) / 2;
  return {{middle, public_part.rend()}, {public_part.rbegin(), middle}};
}

std::string key_info(const KeyType& type, std::string_view key) {
  return der::sequence(algorithm_identifier(type) + der::bit_string(key));
}

std::string algorithm_identifier(const KeyType& type) {
  return der::sequence(cat(type.algorithm.oid, type.parameters));
}

}  // namespace pudica
