// All that exists between C_Initialize and C_Finalize.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "pkcs11/token/operation.h"

namespace pudica::pkcs11 {

inline constexpr CK_SLOT_ID kSlot = 0;

struct Session {
  CK_SESSION_HANDLE handle = CK_INVALID_HANDLE;
  bool writable = false;
  std::mutex mutex;                          // Held through each call on the session.
  std::map<CK_FLAGS, Operation> operations;  // By function, such as CKF_SIGN.
  std::optional<std::deque<CK_OBJECT_HANDLE>> search;
};

// Thread-safe.
class Token {
 public:
  Token(const client::Config& settings, const std::shared_ptr<client::Credentials>& credentials)
      : config(settings), service(settings, credentials), catalog(service, settings) {}
  Token(const Token&) = delete;
  Token& operator=(const Token&) = delete;
  ~Token() { close_sessions(std::nullopt); }

  Result<CK_SESSION_HANDLE> open_session(CK_FLAGS flags);
  Result<std::shared_ptr<Session>> find_session(CK_SESSION_HANDLE handle);
  // With no handle, all of them. Their session keys go too.
  void close_sessions(std::optional<CK_SESSION_HANDLE> handle);

  // The daemon knows a caller by its certificate or uid, so a login only changes what sessions
  // report, for the programs that look.
  Result<> log_in(CK_USER_TYPE user);
  Result<> log_out();

  CK_SESSION_INFO describe(const Session& session);
  CK_TOKEN_INFO describe();

  const client::Config config;
  Service service;
  Catalog catalog;

 private:
  std::mutex mutex_;
  std::map<CK_SESSION_HANDLE, std::shared_ptr<Session>> sessions_;
  bool logged_in_ = false;
};

CK_INFO describe_module(CK_VERSION cryptoki_version);
CK_SLOT_INFO describe_slot();

}  // namespace pudica::pkcs11
