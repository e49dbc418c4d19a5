// The anchor in an NV index of a TPM 2.0.
#include <tss2/tss2_esys.h>
#include <tss2/tss2_rc.h>
#include <tss2/tss2_tctildr.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <thread>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "store/anchors/anchor.h"
#include "store/core/formats.h"

namespace pudica::store {
namespace {

constexpr TPMA_NV kAttributes = TPMA_NV_AUTHREAD | TPMA_NV_AUTHWRITE | TPMA_NV_NO_DA;

// The default lies in the owner's range. Older stores took one of the platform's, and keep it.
constexpr uint32_t kOwnerIndex = 0x01904443;
constexpr uint32_t kFormerIndex = 0x01504443;

// A TPM that spares its flash refuses writes for a while. This waits about six seconds in all.
template <typename Write>
TSS2_RC retry_while_rate_limited(const Write& write) {
  for (std::chrono::milliseconds pause(50);; pause *= 2) {
    const TSS2_RC status = write();
    if (status != TPM2_RC_NV_RATE || pause > std::chrono::seconds(4)) return status;
    std::this_thread::sleep_for(pause);
  }
}

// Whether the TPM itself answered `code`, about whichever handle or parameter.
bool is_error(TSS2_RC status, TSS2_RC code) {
  return (status & ~(TPM2_RC_N_MASK | TPM2_RC_P)) == code;
}

// One connection for each use, so that a TPM that was away is found again.
class Session {
 public:
  Session(std::string location, uint32_t index) : location_(std::move(location)), index_(index) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    if (context_ != nullptr) Esys_Finalize(&context_);
    if (tcti_ != nullptr) Tss2_TctiLdr_Finalize(&tcti_);
  }

  Result<> connect(const std::string& tcti) {
    PUDICA_TRY(check(Tss2_TctiLdr_Initialize(tcti.c_str(), &tcti_), "reach"));
    PUDICA_TRY(check(Esys_Initialize(&context_, tcti_, nullptr), "reach"));
    const TSS2_RC status =
        Esys_TR_FromTPMPublic(context_, index_, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, &handle_);
    if (is_error(status, TPM2_RC_HANDLE)) return {};
    PUDICA_TRY(check(status, "find"));
    return inspect();
  }

  [[nodiscard]] bool is_defined() const { return defined_; }

  Result<std::string> read() {
    if (!written_) return "";
    TPM2B_MAX_NV_BUFFER* data = nullptr;
    PUDICA_TRY(check(Esys_NV_Read(context_, handle_, handle_, ESYS_TR_PASSWORD, ESYS_TR_NONE,
                                  ESYS_TR_NONE, kAnchorSize, 0, &data),
                     "read"));
    const Owned<TPM2B_MAX_NV_BUFFER, Esys_Free> owner(data);
    return std::string(as_view(data->buffer, data->size));
  }

  Result<> write(std::string_view record) {
    if (!defined_) PUDICA_TRY(define());
    TPM2B_MAX_NV_BUFFER data{.size = kAnchorSize};
    std::ranges::copy(record, data.buffer);
    const TSS2_RC status = retry_while_rate_limited([&] {
      return Esys_NV_Write(context_, handle_, handle_, ESYS_TR_PASSWORD, ESYS_TR_NONE, ESYS_TR_NONE,
                           &data, 0);
    });
    return check(status, "write");
  }

 private:
  Result<> inspect() {
    TPM2B_NV_PUBLIC* info = nullptr;
    PUDICA_TRY(check(Esys_NV_ReadPublic(context_, handle_, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE,
                                        &info, nullptr),
                     "find"));
    const Owned<TPM2B_NV_PUBLIC, Esys_Free> owner(info);
    if (info->nvPublic.dataSize != kAnchorSize ||
        (info->nvPublic.attributes & ~TPMA_NV_WRITTEN) != kAttributes) {
      return Error{Category::kFailedPrecondition, "ANCHOR_FOREIGN",
                   cat(location_, " belongs to another program; set another tpm_index")};
    }
    defined_ = true;
    written_ = (info->nvPublic.attributes & TPMA_NV_WRITTEN) != 0;
    return {};
  }

  Result<> define() {
    const TPM2B_AUTH no_password{};
    const TPM2B_NV_PUBLIC info{.nvPublic = {.nvIndex = index_,
                                            .nameAlg = TPM2_ALG_SHA256,
                                            .attributes = kAttributes,
                                            .dataSize = kAnchorSize}};
    const TSS2_RC status = retry_while_rate_limited([&] {
      return Esys_NV_DefineSpace(context_, ESYS_TR_RH_OWNER, ESYS_TR_PASSWORD, ESYS_TR_NONE,
                                 ESYS_TR_NONE, &no_password, &info, &handle_);
    });
    if (!is_error(status, TPM2_RC_BAD_AUTH)) return check(status, "create");
    return Error{Category::kFailedPrecondition, "ANCHOR_FAILED",
                 cat("the TPM has an owner password, so create ", location_,
                     " yourself: ", "`tpm2_nvdefine -C o -P PASSWORD -s ", kAnchorSize,
                     " -a 'authread|authwrite|no_da' INDEX`")};
  }

  Result<> check(TSS2_RC status, std::string_view action) const {
    if (status == TSS2_RC_SUCCESS) return {};
    return Error{Category::kUnavailable, "ANCHOR_FAILED",
                 cat("cannot ", action, " ", location_, " (", Tss2_RC_Decode(status),
                     "); check the TPM and the right to use it")};
  }

  std::string location_;
  uint32_t index_;
  TSS2_TCTI_CONTEXT* tcti_ = nullptr;
  ESYS_CONTEXT* context_ = nullptr;
  ESYS_TR handle_ = ESYS_TR_NONE;
  bool defined_ = false;
  bool written_ = false;
};

class TpmAnchor : public Anchor {
 public:
  TpmAnchor(std::string tcti, uint32_t index) : tcti_(std::move(tcti)), index_(index) {}

  Result<std::string> read() override {
    PUDICA_TRY(choose_index());
    Session session(location(), index_);
    PUDICA_TRY(session.connect(tcti_));
    return session.read();
  }

  Result<> write(std::string_view record) override {
    PUDICA_TRY(choose_index());
    Session session(location(), index_);
    PUDICA_TRY(session.connect(tcti_));
    return session.write(record);
  }

  [[nodiscard]] std::string kind() const override { return "tpm"; }

  [[nodiscard]] std::string location() const override {
    return location_of(index_ != 0 ? index_ : kOwnerIndex);
  }

 private:
  [[nodiscard]] std::string location_of(uint32_t index) const {
    const uint32_t big_endian = __builtin_bswap32(index);
    return cat("NV index 0x", to_hex(as_view(&big_endian, sizeof big_endian)), " of the TPM ",
               quote(tcti_));
  }

  Result<> choose_index() {
    if (index_ != 0) return {};
    for (const uint32_t index : {kOwnerIndex, kFormerIndex}) {
      Session session(location_of(index), index);
      Result<> connected = session.connect(tcti_);
      if (!connected.ok() && connected.error().reason != "ANCHOR_FOREIGN") return connected;
      if (!session.is_defined()) continue;
      index_ = index;
      return {};
    }
    index_ = kOwnerIndex;
    return {};
  }

  std::string tcti_;
  uint32_t index_;
};

}  // namespace

std::unique_ptr<Anchor> make_tpm_anchor(const std::string& tcti, uint32_t index) {
  // The library would print its own account of each failure, also of those that are expected.
  setenv("TSS2_LOG", "all+none", 0);  // NOLINT(concurrency-mt-unsafe): done once, at start-up
  return std::make_unique<TpmAnchor>(tcti, index);
}

}  // namespace pudica::store
