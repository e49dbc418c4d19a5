// Work on plaintext that pudicad needs done, each time in a short-lived copy of itself.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "shared/key_types/key_type.h"

namespace pudica::unseal {

// Call it first in main. In a child of the functions below, it does the work and returns the exit
// status. Otherwise it does nothing.
std::optional<int> run_if_child(int argc, char** argv);

// Unseals the daemon behind `control_socket` with the passphrase in the file, after making the
// file and initialising the store if it is new. The control server must be running.
Result<> unseal_for_development(const std::filesystem::path& control_socket,
                                const std::filesystem::path& passphrase_file);

// Generates a key, at low priority, and returns its envelope for the import key (a DER
// SubjectPublicKeyInfo). It blocks for up to seconds, and asks `cancelled` ten times a second.
Result<std::string> generate_envelope(const KeyType& type, std::string_view import_public_key,
                                      const std::function<bool()>& cancelled);

}  // namespace pudica::unseal
