// The life of the master key, as far as the daemon takes part: it never sees the key itself.
#pragma once

#include <functional>
#include <string_view>

#include "daemon/common/result.h"

namespace pudica::signer {
class Helper;
}
namespace pudica::store {
class Store;
}

namespace pudica::keys {

// Keeps the helper's registers and the store in step. The store's summary and its listeners say
// whether the daemon is sealed.
class MasterKey {
 public:
  MasterKey(store::Store& store, signer::Helper& helper);

  // At start-up: unseals the store if the helper still holds its key, as the kernel's may.
  Result<void> resume();
};

}  // namespace pudica::keys
