// An input is a client.toml. Nothing connects to the endpoints that it names.
#include "common/client_config.h"

#include "fuzz.h"

namespace pudica::fuzz {
namespace {

bool run_client_config(Input input) {
  const Result<client::Config> config = client::load_config({}, file_with(input.rest()));
  if (!succeeded(config)) return false;
  require(!config->endpoints.empty() && config->timeout.count() > 0, "the settings are usable");
  for (const client::Endpoint& endpoint : config->endpoints) {
    require(endpoint.is_unix() || (!config->tls.ca.empty() && !config->tls.key.empty()),
            "a host is reached only over mutual TLS");
  }
  return true;
}

Seeds client_config_seeds() {
  return {"endpoint = \"unix:///tmp/a.sock\"\ntimeout = 2.5\ntoken_label = \"label\"\n",
          "endpoint = [\"localhost:7\", \"[::1]:8\"]\ntls_ca = \"ca.pem\"\ntls_cert = \"/c.pem\"\n",
          "pkcs11_labels = [\"a\", \"b\"]\npkcs11_log = \"stderr\"\ntimeout = \"3\"\n"};
}

}  // namespace

Target client_config_target() { return {client_config_seeds, run_client_config}; }

}  // namespace pudica::fuzz
