// What people give in place of a private key, and what to tell them.
#pragma once

#include <string>
#include <string_view>

namespace pudica {

// Says what a file without a usable private key is, and the way out. `text` is `bytes` as UTF-8.
std::string explain_missing_key(std::string_view bytes, std::string_view text,
                                bool has_certificates);

}  // namespace pudica
