#include "observe/audit_key.h"

#include "shared/base/text.h"
#include "shared/key_types/der.h"
#include "shared/key_types/table.h"
#include "signer/errors.h"

namespace pudica::observe {
namespace {

constexpr std::string_view kRowName = "audit-key";
constexpr pudica_shape kAuditKeyShape = PUDICA_SHAPE_P256;

}  // namespace

AuditKey::AuditKey(store::Store& store, RunJob run_job)
    : store_(store), run_job_(std::move(run_job)) {}

Result<std::string> AuditKey::public_key() {
  return PUDICA_TRY(public_key_of_record(PUDICA_TRY(sealed_record()))).der;
}

Result<std::string> AuditKey::sign(std::string_view digest) {
  const std::string record = PUDICA_TRY(sealed_record());
  return der::ecdsa_signature(PUDICA_TRY(run_job_(PUDICA_ECDSA, record, digest)));
}

Result<std::string> AuditKey::sealed_record() {
  const std::lock_guard lock(mutex_);
  const store::Summary summary = store_.summary();
  if (!summary.unsealed) return sealed_error();
  const std::string_view master = as_view(summary.master.check, sizeof summary.master.check);
  if (record_master_ != master) {
    record_ = PUDICA_TRY(load_or_create());
    record_master_ = master;
  }
  return record_;
}

Result<std::string> AuditKey::load_or_create() {
  auto row = PUDICA_TRY(store_.get(store::Kind::kSetting, kRowName));
  if (!row) {
    const std::string shape(1, kAuditKeyShape);
    const store::Change change{
        store::Kind::kSetting, std::string(kRowName), store::Version{},
        store::Contents{.sealed = PUDICA_TRY(run_job_(PUDICA_GENERATE, "", shape))}};
    // Another node of the same store may win the race, and its key will do as well.
    const Result<> stored = store_.commit({&change, 1});
    row = PUDICA_TRY(store_.get(store::Kind::kSetting, kRowName));
    if (!row) PUDICA_TRY(stored);
  }
  const KeyType* type = row ? key_type_of_record(row->contents.sealed) : nullptr;
  if (type == nullptr || type->shape != kAuditKeyShape) return engine_error(PUDICA_BAD_KEY);
  return row->contents.sealed;
}

}  // namespace pudica::observe
