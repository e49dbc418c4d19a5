#include "config/rule_lines.h"

#include <iomanip>
#include <set>
#include <sstream>

#include "shared/base/text.h"

namespace pudica::config {
namespace {

// A string is quoted if it could pass for more than one value.
std::string rule_word(const toml::node& value) {
  std::ostringstream word;
  if (const auto text = value.value_exact<std::string>(); !text) {
    word << toml::node_view(value);
  } else if (text->empty() || text->find_first_of(" ,\"\\") != std::string::npos) {
    word << std::quoted(*text);
  } else {
    word << *text;
  }
  return printable(word.str());
}

std::string rule_setting(std::string_view name, const toml::node& value) {
  std::set<std::string> words;
  if (const toml::array* list = value.as_array()) {
    for (const toml::node& item : *list) words.insert(rule_word(item));
  } else {
    words.insert(rule_word(value));
  }
  return cat(printable(name), "=", join({words.begin(), words.end()}, ","));
}

std::string rule_line(std::string_view section, const toml::node& rule) {
  if (!rule.is_table()) return rule_setting(section, rule);
  std::string line(section);
  for (const auto& [name, value] : *rule.as_table()) line += " " + rule_setting(name.str(), value);
  return line;
}

}  // namespace

void add_rule_lines(const toml::table& document, const std::string& path,
                    observe::RuleLines& lines) {
  for (const char* section : kAccessSettings) {
    if (const toml::array* rules = document[section].as_array()) {
      for (const toml::node& rule : *rules) lines.emplace(rule_line(section, rule), path);
    } else if (const toml::node* rule = document.get(section)) {
      lines.emplace(rule_line(section, *rule), path);
    }
  }
}

}  // namespace pudica::config
