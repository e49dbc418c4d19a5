#include "pkcs11/entry/search.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "pkcs11/rpc/log.h"

namespace pudica::pkcs11 {
namespace {

bool is_among_other_tokens = false;

// The service's folder exists while it runs or restarts.
bool may_be_restarting(const client::Endpoint& endpoint) {
  if (!endpoint.is_unix()) return true;
  const std::string folder = endpoint.path.substr(0, endpoint.path.rfind('/') + 1) + ".";
  return access(folder.c_str(), F_OK) == 0 || errno != ENOENT;
}

// A program that is about to sign rides out a restart, even with its first call.
bool is_worth_a_wait(const client::Config& config, const Template& wanted) {
  return bytes_in(wanted, CKA_CLASS) == encode_number(CKO_PRIVATE_KEY) &&
         std::ranges::any_of(config.endpoints, may_be_restarting);
}

}  // namespace

// The arguments of C_Initialize do not tell, since p11-kit passes on those of its own caller.
bool is_in_p11_kit(const void* code) {
  Dl_info owner{};
  return dladdr(code, &owner) != 0 &&
         std::string_view(owner.dli_fname).find("p11-kit") != std::string_view::npos;
}

void expect_searches_for_other_tokens(bool expected) { is_among_other_tokens = expected; }

Result<std::vector<CK_OBJECT_HANDLE>> find_objects(Token& token, const Template& wanted) {
  if (!is_among_other_tokens || has_been_served() || is_worth_a_wait(token.config, wanted)) {
    return token.catalog.find(wanted);
  }
  const WithoutWaiting without_waiting;
  Result<std::vector<CK_OBJECT_HANDLE>> found = token.catalog.find(wanted);
  if (found.ok() || has_been_served()) return found;
  // After an error, p11-kit would not go on to the next token.
  log_line(token.config.log, cat("C_FindObjectsInit: nothing is found without a daemon: ",
                                 found.error().reason, ": ", found.error().message));
  return std::vector<CK_OBJECT_HANDLE>();
}

}  // namespace pudica::pkcs11
