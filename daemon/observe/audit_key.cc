#include "observe/audit_key.h"

#include <openssl/ecdsa.h>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "signer/errors.h"

namespace pudica::observe {
namespace {

constexpr std::string_view kRowName = "audit-key";
constexpr size_t kFieldSize = 32;

// A P-256 SubjectPublicKeyInfo up to the coordinates of its uncompressed point (RFC 5480).
constexpr std::string_view kPublicKeyPrefix =
    "3059301306072a8648ce3d020106082a8648ce3d03010703420004";

Result<std::string> der_signature(std::string_view r_and_s) {
  const Owned<ECDSA_SIG, ECDSA_SIG_free> signature(ECDSA_SIG_new());
  Bignum r(BN_bin2bn(byte_data(r_and_s), kFieldSize, nullptr));
  Bignum s(BN_bin2bn(byte_data(r_and_s.substr(kFieldSize)), kFieldSize, nullptr));
  PUDICA_TRY(check_openssl(
      signature && r && s && ECDSA_SIG_set0(signature.get(), r.release(), s.release()) == 1,
      "encode a signature"));
  return to_der(i2d_ECDSA_SIG, signature.get());
}

}  // namespace

AuditKey::AuditKey(store::Store& store, RunJob run_job)
    : store_(store), run_job_(std::move(run_job)) {}

Result<std::string> AuditKey::public_key() {
  const std::string record = PUDICA_TRY(sealed_record());
  std::string der = from_hex(kPublicKeyPrefix).value_or("");
  const size_t x = pudica_record_layout_of(PUDICA_SHAPE_P256).public_offset;
  for (const size_t offset : {x, x + kFieldSize}) {
    const std::string little_endian = record.substr(offset, kFieldSize);
    der.append(little_endian.rbegin(), little_endian.rend());
  }
  return der;
}

Result<std::string> AuditKey::sign(std::string_view digest) {
  const std::string record = PUDICA_TRY(sealed_record());
  return der_signature(PUDICA_TRY(run_job_(PUDICA_ECDSA, record, digest)));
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
    const std::string shape(1, PUDICA_SHAPE_P256);
    const store::Change change{
        store::Kind::kSetting, std::string(kRowName), store::Version{},
        store::Contents{.sealed = PUDICA_TRY(run_job_(PUDICA_GENERATE, "", shape))}};
    // Another node of the same store may win the race, and its key will do as well.
    const Result<> stored = store_.commit({&change, 1});
    row = PUDICA_TRY(store_.get(store::Kind::kSetting, kRowName));
    if (!row) PUDICA_TRY(stored);
  }
  if (!row || row->contents.sealed.size() != pudica_record_layout_of(PUDICA_SHAPE_P256).size) {
    return engine_error(PUDICA_BAD_KEY);
  }
  return row->contents.sealed;
}

}  // namespace pudica::observe
