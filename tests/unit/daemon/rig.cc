#include "unit/daemon/rig.h"

#include <future>

#include "observe/snapshot.h"
#include "shared/base/cpus.h"
#include "signer/backend.h"
#include "signer/errors.h"
#include "unseal/handover.h"

namespace pudica {
namespace {

std::filesystem::path fresh_folder() {
  std::string name = std::filesystem::temp_directory_path() / "pudica-XXXXXX";
  return mkdtemp(name.data());
}

std::vector<int> two_cpus() {
  std::vector<int> cpus = allowed_cpus();
  cpus.resize(std::min<size_t>(cpus.size(), 2));
  return cpus;
}

// Made once, because it holds an RSA key.
const unseal::OpenHeader& header() {
  static const unseal::OpenHeader made = [] {
    const unseal::NewSlot slot{"slot", "secret", unseal::Argon2Cost{1, 1}};
    return must(unseal::OpenHeader::create({&slot, 1}));
  }();
  return made;
}

}  // namespace

DaemonTest::DaemonTest()
    : folder_(fresh_folder()),
      metrics_([] { return observe::Snapshot{}; }),
      store_(must(store::Store::open({.path = folder_ / "keys.db"}))),
      catalog_(*store_),
      gate_(*store_, catalog_, resolver_,
            {[this] { return Clock::now() + steady_shift_; },
             [this] { return unix_seconds() + wall_shift_; }}),
      helper_(must(open_backend(Backend::kUser, {.cpus = two_cpus()}, {}))),
      signer_(*helper_, two_cpus(), std::chrono::minutes(1)),
      master_key_(*store_, *helper_, signer_, [](const auto&) { return Result<>(); }),
      audit_(must(observe::AuditLog::open(
          {.path = folder_ / "audit"}, [](auto) -> Result<std::string> { return sealed_error(); },
          []() -> Result<std::string> { return sealed_error(); }))),
      factory_(*store_, signer_, false),
      quotas_(*store_, {}),
      recorder_(*audit_, metrics_),
      operations_(catalog_, quotas_, gate_, signer_, recorder_, false),
      manager_(*store_, catalog_, factory_, quotas_, gate_, *audit_) {
  resolver_.configure({std::make_shared<policy::Rules>(policy::Rules{.owner = 0})});
  must(unseal::lend_key_page(header().master_key(), [this](const Fd& page) {
    return master_key_.unseal(0, {header().encode(), {.slot = "slot"}, Fd(dup(page.get()))});
  }));
}

DaemonTest::~DaemonTest() {
  audit_.reset();  // Or it would put its folder back.
  std::filesystem::remove_all(folder_);
}

policy::Attempt DaemonTest::attempt() { return {"Test", resolver_.identify({.uid = 0})}; }

keys::Key DaemonTest::create(const std::string& id, const keys::Edit& settings) {
  policy::Attempt call = attempt();
  return must(manager_.create(call, {.id = id, .settings = settings}, "p256", {}));
}

uint64_t DaemonTest::engine_jobs() {
  uint64_t total = 0;
  for (const CoreReport& core : signer_.cores()) total += core.operations;
  return total;
}

std::string DaemonTest::sign(const keys::KeyRef& key) {
  const policy::Use use{std::make_shared<keys::KeyRef>(key),
                        keys::SignRequest{.kind = keys::InputKind::kData}};
  const auto reason = std::make_shared<std::promise<std::string>>();
  std::future<std::string> future = reason->get_future();
  operations_.perform(attempt(), {&use, 1}, {}, [reason](const auto& answers) {
    reason->set_value(answers.ok() ? outcome(answers->front().output) : outcome(answers));
  });
  return future.get();
}

}  // namespace pudica
