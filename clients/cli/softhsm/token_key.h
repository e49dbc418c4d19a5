// The AES key under which a token keeps each byte string of its private objects.
#pragma once

#include <string_view>
#include <utility>

#include "cli/softhsm/object_file.h"
#include "shared/secrets/secret.h"

namespace pudica::cli::softhsm {

class TokenKey {
 public:
  // `token` is token.object, which has the key encrypted under the user's PIN.
  static Result<TokenKey> unlock(const ObjectFile& token, std::string_view pin);

  // A byte string of an object in the clear, whether or not the object is private.
  [[nodiscard]] Result<Secret> read(const ObjectFile& object, uint64_t type) const;

 private:
  explicit TokenKey(Secret key) : key_(std::move(key)) {}

  Secret key_;
};

}  // namespace pudica::cli::softhsm
