// A whole daemon: all its parts, started in order and stopped in reverse.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "admin/control_server.h"
#include "api/server.h"
#include "observe/audit_key.h"
#include "observe/config_records.h"
#include "observe/metrics_server.h"
#include "reloader.h"

namespace pudica {

class Node {
 public:
  Node(const config::Flags& flags, const config::Config& config);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  // Returns once callers are being served.
  Result<> start();

  // Does what is due without a request. Call it about once a second.
  void tend();
  // `who` is for the audit log, and empty for a signal. Safe to call from any thread.
  Result<> reload(std::string_view who = {});

  // One line for people.
  std::string condition();
  [[nodiscard]] std::vector<std::string> endpoints() const { return server_->endpoints(); }
  [[nodiscard]] Clock::duration longest_stall() const { return signer_->longest_stall(); }

 private:
  Result<> make_folders() const;
  Result<> open_keys();
  Result<> open_api();
  Result<> record(const admin::CustodyEvent& event);
  [[nodiscard]] bool can_serve() const;
  [[nodiscard]] bool is_stuck() const;
  admin::Setup describe_setup();
  void publish_health();
  observe::Snapshot snapshot();

  const config::Config config_;
  policy::CallerResolver resolver_;
  Reloader reloader_;
  std::mutex reload_mutex_;  // So that reloads are recorded in the order in which they took effect.
  observe::ConfigRecords config_records_{config_.store.path.string() + ".rules",
                                         config_.audit.path};
  observe::Metrics metrics_{[this] { return snapshot(); }};
  Protection protection_;
  uint32_t engine_ = 0;
  std::unique_ptr<store::Store> store_;
  std::optional<keys::Catalog> catalog_;
  std::optional<policy::ApprovalGate> approval_gate_;
  std::unique_ptr<Helper> helper_;
  std::optional<Signer> signer_;
  std::optional<admin::MasterKey> master_key_;
  std::optional<observe::AuditKey> audit_key_;
  std::unique_ptr<observe::AuditLog> audit_;
  std::optional<keys::Factory> factory_;
  std::optional<policy::Quotas> quotas_;
  std::optional<policy::CallRecorder> recorder_;
  std::optional<policy::KeyOperations> operations_;
  std::optional<policy::KeyManager> key_manager_;
  std::optional<policy::ApprovalManager> approvals_;
  std::optional<policy::ImportOffers> import_offers_;
  std::optional<policy::StoreManager> store_manager_;
  std::optional<api::Service> service_;
  std::unique_ptr<api::Server> server_;
  std::unique_ptr<observe::MetricsServer> metrics_server_;
  std::unique_ptr<admin::ControlServer> control_;

  std::mutex server_mutex_;  // Other threads reach the server under it, through `live_server_`.
  api::Server* live_server_ = nullptr;
  Clock::time_point next_purge_;
  std::atomic<bool> accepting_ = false;
  std::atomic<Clock::time_point> last_tended_ = Clock::now();
};

}  // namespace pudica
