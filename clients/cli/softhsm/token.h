// A SoftHSM2 token on disk. Its files are only read: no lock is taken, and none is made.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/softhsm/contents.h"

namespace pudica::cli::softhsm {

struct TokenFolder {
  std::string path;
  std::string label;
  std::string serial;
};

// `folder` is a token's own, or holds those of several. `name` is a label or a serial number.
Result<TokenFolder> find_token(const std::string& folder, const std::optional<std::string>& name);

// A file is read anew for each call, so that one key at most is in memory.
class Token {
 public:
  static Result<Token> open(const TokenFolder& folder, std::string_view pin);

  // The names of the objects' files, in order.
  [[nodiscard]] Result<std::vector<std::string>> files() const;
  [[nodiscard]] Result<Object> object(const std::string& file) const;
  [[nodiscard]] Result<Pkey> private_key(const std::string& file) const;

 private:
  Token(std::string path, TokenKey key) : path_(std::move(path)), key_(std::move(key)) {}

  std::string path_;
  TokenKey key_;
};

}  // namespace pudica::cli::softhsm
