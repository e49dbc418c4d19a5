// The files for TLS to etcd, checked here because gRPC would only say that it cannot connect.
#pragma once

#include <string>

#include "shared/base/result.h"
#include "store/core/options.h"

namespace pudica::store {

// PEM. Each is empty only if the options name no such file.
struct EtcdTls {
  std::string ca;
  std::string certificate;
  std::string key;
};

Result<EtcdTls> read_etcd_tls(const Options& options);

}  // namespace pudica::store
