// The two ways by which the master key leaves the process that unseals.
#pragma once

#include <functional>
#include <string_view>

#include "shared/base/file.h"
#include "unseal/open_header.h"

namespace pudica::unseal {

// For the user backend: calls `use` with a memfd of one locked page that starts with the key, and
// then wipes the page.
Result<> lend_key_page(std::string_view master_key, const std::function<Result<>(const Fd&)>& use);

// For the kernel backend: loads the key through /dev/pudica, so that the daemon never has it.
Result<> give_to_module(const OpenHeader& header);

}  // namespace pudica::unseal
