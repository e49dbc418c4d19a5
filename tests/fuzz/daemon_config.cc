// An input is a pudicad.toml. Nothing opens the files that it names.
#include "config/conflicts.h"
#include "config/load.h"
#include "fuzz.h"

namespace pudica::fuzz {
namespace {

// Two tildes stand for a key so deep that the parser would run out of stack, were it to get there.
std::string with_deep_key(std::string text) {
  static const std::string deep = join(std::vector<std::string>(100'000, "a"), ".");
  const size_t at = text.find("~~");
  return at == std::string::npos ? text : text.replace(at, 2, deep);
}

bool run_daemon_config(Input input) {
  const std::string text = with_deep_key(std::string(input.rest()));
  Result<config::Config> config = config::load({.config_file = file_with(text)});
  if (!succeeded(config)) return false;
  require(config->helper.step_us > 0 && config->queue_ms > 0 && config->server.streams > 0 &&
              config->audit.file_kib > 0 && !config->helper.cpus.empty(),
          "the settings are usable");
  require(config->server.listen.empty() || !config->tls.client_ca.empty(),
          "TCP is served only with mutual TLS");
  for (const policy::Grant& grant : config->rules.grants) {
    require((grant.roles & ~policy::kAllRoles) == 0, "a grant has only roles that exist");
  }
  config->store.etcd_ca.clear();
  return succeeded(config::check_conflicts(*config));
}

Seeds daemon_config_seeds() {
  return {
      "backend = 'user'\nrequire = ['registers-only']\ncores = '0'\nstep_us = 10\n",
      "# ~~\nsocket = 's'\n",
      "store.path = \"\"\"a\\\"b\"\"\"\"\naudit = {path = '''b'''', file_kib = 10}\n",
      "metrics = '[::1]:9'\nlimits = {streams = 10, queue_ms = 10}\ntrust_owner = false\n",
      "[store]\netcd = 'etcd://a:1,b:2/p'\ntpm = 't'\ntpm_index = 0x01800000\n",
      "[tls]\nlisten = ['0.0.0.0:1', '[::]:1']\ncertificate = 'c'\nkey = 'k'\nclient_ca = 'a'\n",
      "[[grant]]\nidentities = ['uid:1', 'dns:A.b', 'uri:s://*']\nkeys = 'k*'\nroles = ['use']\n",
      "step_us=10",
      "[[quota]]\nkeys = ['*']\nrate = 1.5\nburst = 2\ndaily = 3\n",
  };
}

}  // namespace

Target daemon_config_target() { return {daemon_config_seeds, run_daemon_config}; }

}  // namespace pudica::fuzz
