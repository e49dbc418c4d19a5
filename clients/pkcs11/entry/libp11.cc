#include "pkcs11/entry/libp11.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <array>

#include "pkcs11/rpc/log.h"

namespace pudica::pkcs11 {
namespace {

bool is_in_libp11(const void* code) {
  Dl_info owner{};
  if (dladdr(code, &owner) == 0) return false;
  const std::string_view file = owner.dli_fname;
  return file.find("/engines-") != std::string_view::npos ||
         file.find("/libp11.so") != std::string_view::npos;
}

// Nothing in its calls sets it apart, and p11-kit may lie between it and the module.
bool is_called_by_libp11() {
  std::array<void*, 32> frames{};
  const int count = backtrace(frames.data(), frames.size());
  return std::any_of(frames.begin(), frames.begin() + count, is_in_libp11);
}

}  // namespace

void spare_libp11(Token& token, const Template& wanted, std::vector<CK_OBJECT_HANDLE>& found) {
  const auto is_unknown_to_it = [&](CK_OBJECT_HANDLE handle) {
    const Result<Object> object = token.catalog.get(handle);
    if (!object.ok() || object->is_certificate()) return false;
    const CK_KEY_TYPE type = object->key->algorithm.key_type;
    return type != CKK_RSA && type != CKK_EC;
  };
  if (wanted.size() != 1 || !wanted.contains(CKA_CLASS) || !is_called_by_libp11()) return;
  if (const size_t count = std::erase_if(found, is_unknown_to_it); count != 0) {
    log_line(token.config.log,
             cat("C_FindObjectsInit: libp11 lists only RSA and EC keys, so ", count,
                 " are left out; OpenSSL needs pkcs11-provider for those"));
  }
}

}  // namespace pudica::pkcs11
