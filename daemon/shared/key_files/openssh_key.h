// OpenSSH's own format of private keys, "openssh-key-v1", once it is out of its base64.
#pragma once

#include <string_view>

#include "shared/base/openssl.h"
#include "shared/key_files/openssh_ciphers.h"
#include "shared/key_files/ssh_key_types.h"

namespace pudica::ssh {

// It points into the bytes that it was parsed from.
class PrivateKeyFile {
 public:
  static constexpr std::string_view kMagic{"openssh-key-v1\0", 15};

  // Whatever can be refused without the password is refused here.
  static Result<PrivateKeyFile> parse(std::string_view bytes);

  [[nodiscard]] std::string_view public_key() const { return public_key_; }
  [[nodiscard]] bool encrypted() const { return cipher_ != nullptr; }

  // Null if the password is wrong. A file that is not encrypted takes any.
  [[nodiscard]] Result<Pkey> open(std::string_view password) const;

 private:
  Result<> choose_form();
  Result<> choose_cipher(std::string_view name, std::string_view kdf, Reader options);
  [[nodiscard]] Result<Pkey> read_private_part(Reader fields) const;

  std::string_view public_key_;
  const KeyForm* form_ = nullptr;
  const Cipher* cipher_ = nullptr;
  std::string_view salt_;
  uint32_t rounds_ = 0;
  std::string_view private_part_;
  std::string_view tag_;
};

}  // namespace pudica::ssh
