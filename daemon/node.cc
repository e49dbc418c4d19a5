#include "node.h"

#include <filesystem>

#include "admin/slot_changes.h"
#include "policy/tls_context.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "unseal/child.h"

namespace pudica {
namespace {

// Of the main thread or a signing core. The shipped unit's watchdog allows a core the same.
constexpr std::chrono::seconds kLongestStall(30);

Result<> make_parent(const std::filesystem::path& path, mode_t mode) {
  return path.has_parent_path() ? make_folder(path.parent_path(), mode) : Result<>();
}

void warn_if_failed(std::string_view what, const Result<>& result) {
  // A sealed store or a failing audit log is reported in its own way.
  if (result.ok() || result.error().category == Category::kUnavailable) return;
  log_seldom(cat(what, ": ", result.error().message));
}

}  // namespace

Node::Node(const config::Flags& flags, const config::Config& config)
    : config_(config), reloader_(flags, config, resolver_) {}

Node::~Node() {
  control_.reset();
  metrics_server_.reset();
  {
    const std::lock_guard lock(server_mutex_);
    live_server_ = nullptr;
  }
  server_.reset();
  service_.reset();
  if (quotas_ && !catalog_->sealed()) quotas_->release_reserves();
}

Result<> Node::start() {
  PUDICA_TRY(reloader_.start());
  PUDICA_TRY(make_folders());
  PUDICA_TRY(open_keys());
  PUDICA_TRY(open_api());
  if (!config_.metrics.empty()) {
    const observe::Probes probes{.alive = [this] { return !is_stuck(); },
                                 .ready = [this] { return accepting_ && can_serve(); }};
    metrics_server_ = PUDICA_TRY(observe::MetricsServer::start(config_.metrics, metrics_, probes));
    log_info(cat("metrics are on port ", metrics_server_->port()));
  }
  PUDICA_TRY(master_key_->resume());

  const std::string control_socket = config_.server.socket + ".control";
  const admin::SetupCalls setup{
      .describe = std::bind_front(&Node::describe_setup, this),
      .reload = [this](uint32_t uid) { return reload(cat("uid:", uid)); }};
  control_ = PUDICA_TRY(admin::ControlServer::start(control_socket, *master_key_, setup));
  if (!config_.dev_folder.empty()) {
    const std::string passphrase = std::filesystem::path(config_.dev_folder) / "passphrase";
    log_warning(cat("development mode: whoever can read ", passphrase, " has every key"));
    if (catalog_->sealed()) PUDICA_TRY(unseal::unseal_for_development(control_socket, passphrase));
  }
  publish_health();
  server_->accept();
  accepting_ = true;
  return {};
}

Result<> Node::make_folders() const {
  if (!config_.dev_folder.empty()) PUDICA_TRY(make_folder(config_.dev_folder));
  PUDICA_TRY(make_parent(config_.server.socket, 0755));
  return make_parent(config_.store.path, 0700);
}

Result<> Node::open_keys() {
  store_ = PUDICA_TRY(store::Store::open(config_.store));
  catalog_.emplace(*store_);
  approval_gate_.emplace(*store_, *catalog_, resolver_);
  store_->listen(
      {.changed = [](store::Kind, std::string_view) {}, .reset = [this] { publish_health(); }});
  helper_ = PUDICA_TRY(open_backend(config_.backend, config_.helper, config_.required));
  const HelperState state = PUDICA_TRY(helper_->state());
  protection_ = state.protection;
  engine_ = state.engine;
  signer_.emplace(*helper_, config_.helper.cpus, std::chrono::milliseconds(config_.queue_ms));
  master_key_.emplace(*store_, *helper_, *signer_,
                      [this](const admin::CustodyEvent& event) { return record(event); });
  audit_key_.emplace(*store_, std::bind_front(&Signer::run, &*signer_));
  audit_ = PUDICA_TRY(observe::AuditLog::open(
      config_.audit, [this](std::string_view digest) { return audit_key_->sign(digest); },
      [this] { return audit_key_->public_key(); },
      config_records_.describe(audit::RecordBody("start"), config_.facts)));
  warn_if_failed("cannot log the rules",
                 config_records_.record(*audit_, {}, "", config_.facts.rules));
  factory_.emplace(*store_, *signer_, config_.allow_weak_keys);
  return {};
}

Result<> Node::open_api() {
  quotas_.emplace(*store_, Clocks{});
  recorder_.emplace(*audit_, metrics_);
  operations_.emplace(*catalog_, *quotas_, *approval_gate_, *signer_, *recorder_,
                      config_.strict_digest_info);
  key_manager_.emplace(*store_, *catalog_, *factory_, *quotas_, *approval_gate_, *audit_,
                       policy::KeyOptions{config_.new_keys_only_sign,
                                          std::chrono::seconds(config_.session_key_idle_seconds)});
  approvals_.emplace(*approval_gate_, *catalog_, *quotas_, *audit_);
  store_manager_.emplace(*store_, *catalog_, *quotas_, *audit_);
  import_offers_.emplace(*store_, *signer_, *audit_key_);
  api::Parts parts{.store = *store_manager_,
                   .operations = *operations_,
                   .keys = *key_manager_,
                   .approvals = *approvals_,
                   .import_offers = *import_offers_,
                   .recorder = *recorder_,
                   .protection = protection_,
                   .snapshot = [this] { return snapshot(); },
                   .audit_public_key = [this] { return audit_key_->public_key(); }};
  if (!config_.dev_folder.empty()) {
    parts.standing_warnings.emplace_back("development mode: the passphrase lies beside the keys");
  }
  if (const std::string lacking = missing_abilities(helper_->abilities()); !lacking.empty()) {
    parts.standing_warnings.push_back(cat(lacking, "; ", kLoadNewModule));
    log_warning(parts.standing_warnings.back());
  }
  if (!config_.strict_digest_info) {
    parts.standing_warnings.emplace_back(
        "RSA keys sign any bytes as a DigestInfo, which comes close to raw RSA; set "
        "strict_digest_info = true in the config");
  }
  service_.emplace(std::move(parts));
  server_ = PUDICA_TRY(api::Server::open(config_.server, *service_, resolver_, metrics_));
  const std::lock_guard lock(server_mutex_);
  live_server_ = server_.get();
  return reloader_.set_socket_mode();
}

Result<> Node::record(const admin::CustodyEvent& event) {
  const std::string who = cat("uid:", event.uid);
  audit::Event entry{.who = who, .action = event.action, .detail = event.detail};
  if (!event.refusal.empty()) {
    entry.outcome = event.refusal;
    audit_->record_refusal(entry);
    return {};
  }
  log_info(cat(event.action, " by ", who));
  publish_health();
  PUDICA_TRY(audit_->record_management(entry));
  warn_if_failed("cannot sign an audit checkpoint", audit_->checkpoint());
  return {};
}

bool Node::can_serve() const {
  return !catalog_->sealed() && signer_->has_working_core() && audit_->writable().ok() &&
         store_->check_liveness().ok();
}

bool Node::is_stuck() const {
  return std::max(longest_stall(), Clock::now() - last_tended_.load()) > kLongestStall;
}

void Node::publish_health() {
  const std::lock_guard lock(server_mutex_);
  if (live_server_ != nullptr) live_server_->set_serving(can_serve());
}

void Node::tend() {
  last_tended_ = Clock::now();
  reloader_.watch_tls_files();
  warn_if_failed("cannot follow the master key", master_key_->follow_helper());
  publish_health();
  key_manager_->expire_session_keys(Clock::now());
  if (can_serve()) warn_if_failed("cannot keep approvals up to date", approvals_->tend());
  if (can_serve() && Clock::now() >= next_purge_) {
    warn_if_failed("cannot destroy deleted keys", key_manager_->destroy_expired(Clock::now()));
    next_purge_ = Clock::now() + std::chrono::seconds(10);
  }
}

// The outcome is logged last, so that whoever waits for that line finds the audit record too.
Result<> Node::reload(std::string_view who) {
  const std::lock_guard lock(reload_mutex_);
  const Result<Reloader::Reloaded> reloaded = reloader_.reload(*server_);
  audit::Event event{.who = who, .action = "reload"};
  if (!reloaded.ok()) {
    reloader_.watch_tls_files();  // A bad config must not delay a revocation.
    event.outcome = "BAD_CONFIG";
    warn_if_failed("cannot log the reload", audit_->record_management(event));
    log_error(cat("the reload failed, so the old settings stay: ", reloaded.error().message));
    return reloaded.error();
  }
  if (reloaded->needs_restart) event.detail = "other settings wait for a restart";
  const observe::ConfigFacts& facts = reloaded->facts;
  const audit::RecordBody record = config_records_.describe({"management", event}, facts);
  warn_if_failed("cannot log the reload",
                 config_records_.record(*audit_, {record}, who, facts.rules));
  log_info(cat("reloaded grants, quotas, approvals and TLS files; serving ",
               join(server_->endpoints(), ", ")));
  return {};
}

admin::Setup Node::describe_setup() {
  std::error_code ignored;  // It fails for an empty path, and then gives one.
  const Result<std::string> audit_key = audit_key_->public_key();
  return {.config_file = std::filesystem::absolute(reloader_.flags().config_file, ignored),
          .dev_folder = std::filesystem::absolute(reloader_.flags().dev_folder, ignored),
          .endpoints = endpoints(),
          .audit_public_key = audit_key.ok() ? *audit_key : ""};
}

std::string Node::condition() {
  if (catalog_->sealed()) {
    return store_->summary().initialized ? "sealed: run `pudica unseal`"
                                         : "sealed and new: run `pudica init`";
  }
  if (!signer_->has_working_core()) return "the master key is lost: run `pudica unseal`";
  if (const Result<> writable = audit_->writable(); !writable.ok()) return writable.error().message;
  if (!store_->check_liveness().ok()) return "not signing: cut off from the store";
  const bool in_kernel = protection_.master_key == MasterKeyHome::kDebugRegisters;
  return cat("signing, with the master key in ", in_kernel ? "debug" : "user", " registers");
}

observe::Snapshot Node::snapshot() {
  observe::Snapshot snapshot{
      .sealed = catalog_->sealed(),
      .serving = can_serve(),
      .backend = protection_.master_key == MasterKeyHome::kDebugRegisters ? "kernel" : "user",
      .engine = protection_.registers_only ? "registers" : "portable",
      .register_engine = protection_.registers_only ? pudica_engine_name(engine_) : "",
      .protection = protection_,
      .cores = signer_->cores(),
      .queue_depth = signer_->queue_depth(),
      .last_reload_ok = reloader_.is_current(),
      .keys = store_->count(store::Kind::kKey) + store_->count(store::Kind::kNewerKey),
      .store = store_->summary(),
      .store_counters = store_->counters(),
      .audit = audit_->report()};
  snapshot.store_disk = store_->disk_space();
  snapshot.slots_beside_split = admin::slots_beside_split(store_->header().bytes);
  snapshot.held_keys = catalog_->held_keys();
  const policy::LiveApprovals live = approvals_->live(nullptr);
  snapshot.approval_rules = resolver_.settings().rules->approvals.size();
  snapshot.pending_approvals = live.pending.size();
  snapshot.open_approvals = live.open.size();
  snapshot.store_is_live = store_->check_liveness().ok();
  snapshot.store_silence_seconds = store_->seconds_since_sync();
  if (const auto tls = resolver_.settings().tls) snapshot.certificates = tls->expiries;
  const std::lock_guard lock(server_mutex_);
  if (live_server_ != nullptr) snapshot.connections = live_server_->connections();
  return snapshot;
}

}  // namespace pudica
