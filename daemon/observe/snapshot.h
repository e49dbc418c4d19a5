// The state of the daemon's parts at the moment of a scrape.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "observe/audit_log.h"
#include "signer/helper.h"
#include "signer/signer.h"
#include "store/store.h"

namespace pudica::observe {

struct CertificateExpiry {
  std::string role;  // "server", "client_ca" or "crl"
  std::string name;  // its subject, or a CRL's issuer
  int64_t not_after = 0;
};

struct Snapshot {
  bool sealed = true;
  bool serving = false;
  std::string backend;  // as in GetStatus
  std::string engine;
  std::string register_engine;
  Protection protection;
  std::vector<CoreReport> cores;
  uint64_t queue_depth = 0;
  uint64_t connections = 0;
  bool last_reload_ok = true;  // of the config and of the TLS files
  std::vector<CertificateExpiry> certificates;
  uint64_t keys = 0;
  store::Summary store;
  store::Counters store_counters;
  AuditReport audit;
  bool store_is_live = true;
  double store_silence_seconds = 0;
  store::DiskSpace store_disk;
  uint64_t held_keys = 0;
  std::vector<std::string> slots_beside_split;  // that one person can open
  uint64_t approval_rules = 0;
  uint64_t pending_approvals = 0;
  uint64_t open_approvals = 0;
};

}  // namespace pudica::observe
