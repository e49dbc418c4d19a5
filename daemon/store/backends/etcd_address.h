#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"

namespace pudica::store {

struct EtcdAddress {
  std::vector<std::string> members;  // HOST:PORT
  std::string prefix;                // of every key: "/pudica/"
};

// From "etcd://HOST:PORT,...[/PREFIX]".
Result<EtcdAddress> parse_etcd_address(std::string_view url);

}  // namespace pudica::store
