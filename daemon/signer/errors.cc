#include "signer/errors.h"

namespace pudica {

Error sealed_error() {
  return {Category::kUnavailable, "SEALED",
          "the daemon is sealed; run `pudica unseal` on its host"};
}

Error stopping_error() {
  return {Category::kUnavailable, "STOPPING", "the daemon is stopping; try again or elsewhere"};
}

Error engine_error(pudica_status status) {
  switch (status) {
    case PUDICA_BAD_KEY:
      return {Category::kDataLoss, "KEY_DAMAGED",
              "the key's sealed record is not authentic; restore it from a backup"};
    case PUDICA_WRONG_EPOCH:
      return {Category::kUnavailable, "MASTER_KEY_CHANGED",
              "the master key is being rotated; try again"};
    case PUDICA_BAD_ENVELOPE:
      return {Category::kInvalidArgument, "BAD_ENVELOPE",
              "the envelope is damaged or is not for this store's import key; make it again"};
    case PUDICA_FAULT:
      return {Category::kInternal, "FAULT",
              "the result failed its check and was withheld; suspect the CPU or the memory"};
    case PUDICA_KEY_LOST:
      return {
          Category::kUnavailable, "MASTER_KEY_LOST",
          "the signing cores have lost the master key; run `pudica unseal` on the daemon's host"};
    case PUDICA_CONTENDED:
      return {Category::kUnavailable, "CONTENDED",
              "transactions kept aborting: another program is clogging the cache or reading the "
              "arena; `pudica top` shows which"};
    case PUDICA_INTERRUPTED:
      return {Category::kUnavailable, "INTERRUPTED", "the operation was interrupted; try again"};
    case PUDICA_OK:
    case PUDICA_BAD_REQUEST:
      break;
  }
  return {Category::kInternal, "ENGINE_REFUSED", "the engine refused the job as malformed"};
}

}  // namespace pudica
