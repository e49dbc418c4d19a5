// Reads secrets from files, descriptors and the terminal, with no buffer in between.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shared/base/deadline.h"
#include "shared/base/result.h"
#include "shared/secrets/secret.h"

namespace pudica {

inline constexpr size_t kMaxPasswordSize = 1024;

// The whole file, or standard input for "-". Fails as soon as it proves longer than `limit`.
Result<Secret> read_secret_file(const std::string& path, size_t limit);

// Text as UTF-8 without a byte-order mark, whether it was saved as that or as UTF-16.
Secret as_utf8(std::string_view text);

// The next line of `fd` without its line end. It reads no further, so a pipe may carry several.
// `name` stands for the descriptor in messages.
Result<Secret> read_password(int fd, std::string_view name);

// The first line of the file, or the next of standard input for "-".
Result<Secret> read_password_file(const std::string& path);

// Spaces belong to a password, but editors and `echo` on Windows also leave them unseen.
std::string_view advice_on_wrong_password(std::string_view password);

// Asks on the terminal, without echo. Where there is none, the error ends with `advice`.
// It fails at the deadline, and leaves nothing that was typed for the shell to read.
Result<Secret> prompt_for_password(std::string_view prompt, std::string_view advice,
                                   std::optional<Clock::time_point> deadline = {});

}  // namespace pudica
