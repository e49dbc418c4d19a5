// What the targets share: how they read an input, and how they state a property.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"
#include "shared/base/text.h"

namespace pudica::fuzz {

using Seeds = std::vector<std::string>;

// Ends the program, so that libFuzzer keeps the input.
void require(bool holds, std::string_view property);

// For steps that no input can make fail.
template <typename T>
T must(Result<T> result) {
  require(result.ok(), result.ok() ? "" : result.error().message);
  return *std::move(result);
}

// Whether it succeeded. If not, its message must be one safe line.
template <typename T>
bool succeeded(const Result<T>& result) {
  require(result.ok() || is_printable(result.error().message), "an error is one printable line");
  return result.ok();
}

template <typename T>
std::string bytes_of(const T& value) {
  return std::string(as_view(&value, sizeof value));
}

// Past its end it gives zeros.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  std::string_view rest() { return take(rest_.size()); }

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  template <typename T = uint8_t>
  T next() {
    T value{};
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

 private:
  std::string_view rest_;
};

// Reads an input as a list of edits. A target builds something valid, and offers each layer of it
// here before wrapping it in the next. So an edit gets past the lengths and MACs around it.
class Spoiler {
 public:
  explicit Spoiler(Input input);

  // `site` numbers the layer. An edit is for every string offered there, or for the nth.
  std::string operator()(size_t site, std::string bytes);
  [[nodiscard]] bool changed(size_t site) const { return changed_.contains(site); }
  [[nodiscard]] bool changed_any() const { return !changed_.empty(); }

  // Adds a seed for each site: `start`, then an edit that changes nothing.
  static void add_seeds(Seeds& seeds, std::string_view start, size_t sites);

 private:
  enum class How : uint8_t { kFlip, kOverwrite, kInsert, kErase, kCut, kStretch, kCount };
  struct Edit {
    uint8_t site;
    uint8_t nth;
    How how;
    uint16_t offset;
    std::string_view bytes;

    void apply(std::string& target) const;
  };

  std::vector<Edit> edits_;
  std::map<size_t, size_t> offers_;
  std::map<size_t, size_t> changed_;
};

// A path whose file holds `bytes` until the next call.
std::string file_with(std::string_view bytes);

struct Target {
  Seeds (*seeds)();
  // Returns whether the input went all the way, as every seed must.
  bool (*run)(Input);
};

Target audit_log_target();
Target backup_target();
Target client_config_target();
Target control_packet_target();
Target daemon_config_target();
Target envelope_target();
Target etcd_answer_target();
Target grpc_request_target();
Target ioctl_target();
Target key_file_target();
Target pkcs11_reply_target();
Target pkcs11_template_target();
Target record_target();
Target share_target();
Target softhsm_target();
Target ssh_agent_target();
Target store_target();

}  // namespace pudica::fuzz
