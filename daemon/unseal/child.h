// A development daemon unseals itself in a short-lived copy, so it never holds the passphrase.
#pragma once

#include <filesystem>
#include <optional>

#include "shared/base/result.h"

namespace pudica::unseal {

// Call it first in main. In the child of the function below, it does the work and returns the exit
// status. Otherwise it does nothing.
std::optional<int> run_if_child(int argc, char** argv);

// Unseals the daemon behind `control_socket` with the passphrase in the file, after making the
// file and initialising the store if it is new. The control server must be running.
Result<> unseal_for_development(const std::filesystem::path& control_socket,
                                const std::filesystem::path& passphrase_file);

}  // namespace pudica::unseal
