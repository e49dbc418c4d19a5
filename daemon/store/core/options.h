#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>

namespace pudica::store {

// Where a store and its anchor are. The config's [store] table has the same keys.
struct Options {
  std::filesystem::path path;         // the SQLite database; made if missing
  std::filesystem::path anchor_file;  // empty: `path` with ".anchor" appended
  std::string tpm;         // a TCTI such as "device:/dev/tpmrm0": anchor there instead of in a file
  uint32_t tpm_index = 0;  // the NV index; 0 for the default
  size_t cached_pages = 4096;  // of the Merkle tree, at most 4 KiB or so each

  std::string etcd;  // "etcd://HOST:PORT,...[/PREFIX]": keep the store there, and not at `path`
  std::filesystem::path etcd_ca;  // turns TLS on
  std::filesystem::path etcd_certificate;
  std::filesystem::path etcd_key;
  uint32_t cutoff_seconds = 30;  // how long a node that cannot reach etcd goes on signing
  std::string root;              // as `pudica status` shows it: the store must descend from this
};

}  // namespace pudica::store
