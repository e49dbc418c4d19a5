// What the audit log says of a config.
#pragma once

#include <map>
#include <string>

namespace pudica::observe {

// Each grant, quota or other rule of access as one printable line, and the file that has it.
using RuleLines = std::map<std::string, std::string>;

struct ConfigFacts {
  std::string sha256;  // of the config and its drop-in files, end to end; empty if there are none
  std::string owner;   // "uid:N", unless the daemon's own user has no rights
  RuleLines rules;
};

}  // namespace pudica::observe
