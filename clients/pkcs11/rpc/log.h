// The module's debug log.
#pragma once

#include <string>
#include <string_view>

namespace pudica::pkcs11 {

// Appends one line to `destination`: a file, "stderr", or nowhere if it is empty. A file is opened
// for each line, because hosts close descriptors that they do not know.
void log_line(const std::string& destination, std::string_view message);

}  // namespace pudica::pkcs11
