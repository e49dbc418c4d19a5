#include "config/table.h"

#include <filesystem>

#include "config/config.h"
#include "shared/base/text.h"

namespace pudica::config {
namespace {

std::vector<const toml::node*> items_of(const toml::node& node) {
  if (!node.is_array()) return {&node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node.as_array()) items.push_back(&item);
  return items;
}

}  // namespace

const toml::node* Table::take(std::string_view key) {
  known_.emplace_back(key);
  return table_.get(key);
}

void Table::reject(std::string_view key, std::string_view problem) {
  if (error_) return;
  const toml::node* node = has(key) ? table_.get(key) : &table_;
  error_ = bad_config(cat(file_, ":", node->source().begin.line, ": `", key, "` ", problem));
}

void Table::read(std::string_view key, bool& target) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  if (!node->is_boolean()) reject(key, "must be true or false, without quotes");
  target = node->value_or(target);
}

void Table::read(std::string_view key, double& target, double most) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  target = node->value_or(-1.0);
  if (!(target >= 0 && target <= most)) {
    reject(key, cat("must be a number from 0 to ", static_cast<int64_t>(most)));
  }
}

void Table::read(std::string_view key, std::string& target) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  target = node->value_or(target);
  if (!node->is_string() || !is_printable(target))
    reject(key, "must be one line of text, in quotes");
}

std::vector<std::string> Table::texts_in(std::string_view key, const toml::node& node) {
  std::vector<std::string> texts;
  for (const toml::node* item : items_of(node)) {
    texts.push_back(item->value_or(std::string()));
    if (!item->is_string()) reject(key, R"(must be a list of texts, as in ["a", "b"])");
  }
  return texts;
}

void Table::read(std::string_view key, std::vector<std::string>& target) {
  if (const toml::node* node = take(key)) target = texts_in(key, *node);
}

void Table::read(std::string_view key, std::vector<std::vector<std::string>>& target) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  target.clear();
  for (const toml::node* item : items_of(*node)) target.push_back(texts_in(key, *item));
}

std::optional<std::string> Table::path(std::string_view key) {
  std::string text;
  read(key, text);
  if (!has(key)) return std::nullopt;
  if (text.empty()) reject(key, "must be a path");
  if (text.find("://") != std::string::npos) return text;
  return std::filesystem::path(file_).parent_path() / text;
}

std::optional<int64_t> Table::integer(std::string_view key, int64_t least, int64_t most) {
  const toml::node* node = take(key);
  if (node == nullptr) return std::nullopt;
  const std::optional<int64_t> number = node->value_exact<int64_t>();
  if (number && *number >= least && *number <= most) return number;
  reject(key, cat("must be a whole number from ", least, " to ", most));
  return std::nullopt;
}

void Table::descend(const toml::table& table, const std::function<void(Table&)>& reader) {
  Table inner(table, file_);
  reader(inner);
  if (const Result<> read = inner.finish(); !read.ok() && !error_) error_ = read.error();
}

void Table::read_table(std::string_view key, const std::function<void(Table&)>& reader) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  node->is_table() ? descend(*node->as_table(), reader)
                   : reject(key, cat("must be a table, headed [", key, "]"));
}

void Table::read_tables(std::string_view key, const std::function<void(Table&)>& reader) {
  const toml::node* node = take(key);
  if (node == nullptr) return;
  if (!node->is_array_of_tables()) {
    reject(key, cat("must be headed [[", key, "]], with two brackets"));
    return;
  }
  for (const toml::node& item : *node->as_array()) descend(*item.as_table(), reader);
}

Result<> Table::finish() {
  for (const auto& [key, node] : table_) {
    if (std::ranges::find(known_, key.str()) != known_.end()) continue;
    // It goes first, because a misspelt key also makes the right one seem missing.
    error_.reset();
    reject(key.str(), cat("is no setting here; choose from ", join(known_, ", ")));
    break;
  }
  if (error_) return *error_;
  return {};
}

}  // namespace pudica::config
