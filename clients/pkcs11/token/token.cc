#include "pkcs11/token/token.h"

#include <algorithm>

#include "pkcs11/rpc/log.h"

namespace pudica::pkcs11 {
namespace {

constexpr std::string_view kMaker = "Pudica";
constexpr CK_VERSION kVersion{PUDICA_VERSION_MAJOR, PUDICA_VERSION_MINOR};

// The standard pads text with spaces, and does not end it with a zero.
void fill(std::span<CK_UTF8CHAR> field, std::string_view text) {
  std::ranges::fill(field, ' ');
  std::ranges::copy(text.substr(0, field.size()), field.begin());
}

}  // namespace

Result<CK_SESSION_HANDLE> Token::open_session(CK_FLAGS flags) {
  if ((flags & CKF_SERIAL_SESSION) == 0) {
    return failure(CKR_SESSION_PARALLEL_NOT_SUPPORTED, "CKF_SERIAL_SESSION must be set");
  }
  const auto session = std::make_shared<Session>();
  session->handle = new_handle();
  session->writable = (flags & CKF_RW_SESSION) != 0;
  const std::scoped_lock lock(mutex_);
  sessions_.emplace(session->handle, session);
  return session->handle;
}

Result<std::shared_ptr<Session>> Token::find_session(CK_SESSION_HANDLE handle) {
  const std::scoped_lock lock(mutex_);
  if (const auto entry = sessions_.find(handle); entry != sessions_.end()) return entry->second;
  return failure(CKR_SESSION_HANDLE_INVALID, cat("no session has the handle ", handle));
}

void Token::close_sessions(std::optional<CK_SESSION_HANDLE> handle) {
  Catalog::Keys keys;
  {
    const std::scoped_lock lock(mutex_);
    const auto [first, end] =
        handle ? sessions_.equal_range(*handle) : std::pair(sessions_.begin(), sessions_.end());
    std::for_each(first, end, [&](const auto& entry) {
      std::ranges::move(catalog.remove_session_objects(entry.first), std::back_inserter(keys));
    });
    sessions_.erase(first, end);
    if (sessions_.empty()) logged_in_ = false;
  }
  for (const auto& key : keys) {
    const Result<> removed = service.remove_session_key(key->record);
    if (removed.ok()) continue;
    // Each of the others could take as long to fail.
    log_line(config.log, cat("session keys are left to expire: ", removed.error().message));
    return;
  }
}

Result<> Token::log_in(CK_USER_TYPE user) {
  if (user == CKU_CONTEXT_SPECIFIC) return {};
  if (user != CKU_USER) return failure(CKR_USER_TYPE_INVALID, "the token has no security officer");
  const std::scoped_lock lock(mutex_);
  if (std::exchange(logged_in_, true)) return failure(CKR_USER_ALREADY_LOGGED_IN, "nothing to do");
  return {};
}

Result<> Token::log_out() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(logged_in_, false)) return failure(CKR_USER_NOT_LOGGED_IN, "nothing to do");
  return {};
}

CK_SESSION_INFO Token::describe(const Session& session) {
  const std::scoped_lock lock(mutex_);
  CK_SESSION_INFO info{.slotID = kSlot, .flags = CKF_SERIAL_SESSION};
  info.state = logged_in_ ? CKS_RO_USER_FUNCTIONS : CKS_RO_PUBLIC_SESSION;
  if (session.writable) {
    info.state = logged_in_ ? CKS_RW_USER_FUNCTIONS : CKS_RW_PUBLIC_SESSION;
    info.flags |= CKF_RW_SESSION;
  }
  return info;
}

CK_TOKEN_INFO Token::describe() {
  const std::scoped_lock lock(mutex_);
  const auto writable = [](const auto& entry) { return entry.second->writable; };
  CK_TOKEN_INFO info{
      .flags = CKF_RNG | CKF_TOKEN_INITIALIZED | CKF_USER_PIN_INITIALIZED,
      .ulMaxSessionCount = CK_EFFECTIVELY_INFINITE,
      .ulSessionCount = sessions_.size(),
      .ulMaxRwSessionCount = CK_EFFECTIVELY_INFINITE,
      .ulRwSessionCount = static_cast<CK_ULONG>(std::ranges::count_if(sessions_, writable)),
      .ulMaxPinLen = 255,
      .ulMinPinLen = 0,
      .ulTotalPublicMemory = CK_UNAVAILABLE_INFORMATION,
      .ulFreePublicMemory = CK_UNAVAILABLE_INFORMATION,
      .ulTotalPrivateMemory = CK_UNAVAILABLE_INFORMATION,
      .ulFreePrivateMemory = CK_UNAVAILABLE_INFORMATION,
      .firmwareVersion = kVersion};
  fill(info.label, config.token_label);
  fill(info.manufacturerID, kMaker);
  fill(info.model, "pudicad");
  fill(info.serialNumber, "1");
  fill(info.utcTime, "");
  return info;
}

CK_INFO describe_module(CK_VERSION cryptoki_version) {
  CK_INFO info{.cryptokiVersion = cryptoki_version, .libraryVersion = kVersion};
  fill(info.manufacturerID, kMaker);
  fill(info.libraryDescription, "Pudica signing service");
  return info;
}

CK_SLOT_INFO describe_slot() {
  CK_SLOT_INFO info{.flags = CKF_TOKEN_PRESENT, .firmwareVersion = kVersion};
  fill(info.slotDescription, "Pudica signing service");
  fill(info.manufacturerID, kMaker);
  return info;
}

}  // namespace pudica::pkcs11
