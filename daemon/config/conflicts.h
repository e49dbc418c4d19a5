// Settings that are each valid, and with which no host could start the daemon.
#pragma once

#include "config/config.h"

namespace pudica::config {

// Of the host it reads only the TLS files for etcd.
Result<> check_conflicts(const Config& config);

}  // namespace pudica::config
