#include "pkcs11/entry/module.h"

#include <pthread.h>
#include <unistd.h>

#include <new>
#include <protozero/exception.hpp>

#include "pkcs11/entry/search.h"
#include "pkcs11/entry/settings.h"
#include "pkcs11/rpc/log.h"

namespace pudica::pkcs11 {
namespace {

// Calls share the lock. C_Initialize, C_Finalize and fork take it alone, so a child inherits no
// lock that a vanished thread holds, neither the module's nor its OpenSSL's.
constexpr pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

struct State {
  pthread_rwlock_t lock = kUnlocked;
  std::unique_ptr<Token> token;
  // The token is the parent's, and this process has not called C_Initialize.
  bool inherited = false;
  // These outlast C_Finalize, since the process may by then have lost what they came from.
  Settings settings;
  std::shared_ptr<client::Credentials> credentials;
};

State& state();

void before_fork() { pthread_rwlock_wrlock(&state().lock); }
void after_fork_in_parent() { pthread_rwlock_unlock(&state().lock); }

// The connections are closed at once, while their descriptors still mean what they did.
void after_fork_in_child() {
  state().lock = kUnlocked;
  state().inherited = true;
  state().settings.note_fork();
  if (state().token) state().token->service.drop_connections();
}

// Never destroyed, because hosts call the module from their own exit handlers.
State& state() {
  static State* const instance = new State;
  return *instance;
}

// The module has its own copy of OpenSSL. That copy must not read the system's configuration, which
// may well name this module, nor tear itself down at exit.
[[gnu::constructor]] void on_load() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  state();
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

using HeldLock = Owned<pthread_rwlock_t, pthread_rwlock_unlock>;

HeldLock hold_lock(int (*acquire)(pthread_rwlock_t*)) {
  acquire(&state().lock);
  return HeldLock(&state().lock);
}

// "C_Sign" from "CK_RV C_Sign(CK_SESSION_HANDLE, ...)".
std::string_view name_of(Caller caller) {
  std::string_view name = caller.function_name();
  name = name.substr(0, name.find('('));
  return name.substr(name.rfind(' ') + 1);
}

template <typename Body>
CK_RV translate(const std::string& log, std::string_view function, const Body& body) {
  try {
    const Result<> outcome = body();
    if (outcome.ok()) return CKR_OK;
    ERR_clear_error();
    const Error& error = outcome.error();
    // No return value can say how to ask, so a person at a terminal is told even without a log.
    const bool tells =
        log.empty() && error.message.starts_with("APPROVAL_REQUIRED") && isatty(STDERR_FILENO) == 1;
    log_line(tells ? "stderr" : log, cat(function, ": ", error.reason, ": ", error.message));
    return return_value_of(error);
  } catch (const std::bad_alloc&) {
    return CKR_HOST_MEMORY;
  } catch (const protozero::exception& exception) {
    log_line(log, cat(function, ": BAD_ANSWER: the answer is malformed: ", exception.what()));
    return CKR_DEVICE_ERROR;
  } catch (const std::exception& exception) {
    log_line(log, cat(function, ": ", exception.what()));
    return CKR_GENERAL_ERROR;
  }
}

Result<> make_token() {
  const client::Config config = PUDICA_TRY(state().settings.load());
  std::shared_ptr<client::Credentials>& credentials = state().credentials;
  if (!credentials || credentials->settings() != config.tls) {
    credentials = std::make_shared<client::Credentials>(config.tls);
  }
  // Now, while a server's master process is still root.
  if (!std::ranges::all_of(config.endpoints, &client::Endpoint::is_unix)) {
    PUDICA_TRY(credentials->refresh());
  }
  state().token = std::make_unique<Token>(config, credentials);
  return {};
}

}  // namespace

CK_RV initialize(const void* host) {
  // Before the lock is taken: it needs the dynamic loader's, under which a host may call the
  // module.
  const bool by_p11_kit = is_in_p11_kit(host);
  const HeldLock held = hold_lock(pthread_rwlock_wrlock);
  const bool inherited = std::exchange(state().inherited, false);
  if (!state().token) {
    expect_searches_for_other_tokens(by_p11_kit);
    // Without settings there is no log, and the user would have only a number to go by.
    const CK_RV outcome = translate("stderr", "C_Initialize", make_token);
    return outcome == CKR_DEVICE_ERROR ? CKR_FUNCTION_FAILED : outcome;
  }
  if (!inherited) return CKR_CRYPTOKI_ALREADY_INITIALIZED;
  // A child keeps its parent's settings and handles: it may have lost its environment since.
  static_cast<void>(state().token->log_out());
  return CKR_OK;
}

CK_RV finalize() {
  const HeldLock held = hold_lock(pthread_rwlock_wrlock);
  if (!state().token) return CKR_CRYPTOKI_NOT_INITIALIZED;
  state().token.reset();
  return CKR_OK;
}

CK_RV with_token(const std::function<Result<>(Token&)>& body, Caller caller) {
  const HeldLock held = hold_lock(pthread_rwlock_rdlock);
  Token* token = state().token.get();
  if (token == nullptr) return CKR_CRYPTOKI_NOT_INITIALIZED;
  return translate(token->config.log, name_of(caller), [&] { return body(*token); });
}

CK_RV with_slot(CK_SLOT_ID slot, const std::function<Result<>(Token&)>& body, Caller caller) {
  return with_token(
      [&](Token& token) -> Result<> {
        if (slot != kSlot) return failure(CKR_SLOT_ID_INVALID, "the only slot is 0");
        return body(token);
      },
      caller);
}

CK_RV with_session(CK_SESSION_HANDLE handle, const std::function<Result<>(Token&, Session&)>& body,
                   Caller caller) {
  return with_token(
      [&](Token& token) -> Result<> {
        const std::shared_ptr<Session> session = PUDICA_TRY(token.find_session(handle));
        const std::scoped_lock lock(session->mutex);
        return body(token, *session);
      },
      caller);
}

}  // namespace pudica::pkcs11
