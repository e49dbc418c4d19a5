// The config's rules of access as lines of text, for the audit log.
#pragma once

#include <toml++/toml.h>

#include <string>

#include "observe/config_facts.h"

namespace pudica::config {

// The top-level settings that say who may do what. A reload replaces these and no others.
inline constexpr const char* kAccessSettings[] = {"grant", "quota", "approval", "trust_owner",
                                                  "tls"};

// As in "grant identities=uid:33 keys=web-* roles=read,use". A line does not depend on layout,
// comments or the order of a list.
void add_rule_lines(const toml::table& document, const std::string& path,
                    observe::RuleLines& lines);

}  // namespace pudica::config
