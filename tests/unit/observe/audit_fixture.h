// An audit log in a scratch folder, whose checkpoints OpenSSL signs.
#pragma once

#include <fcntl.h>
#include <gtest/gtest.h>
#include <openssl/ec.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <thread>

#include "observe/audit_log.h"
#include "shared/audit/format.h"
#include "shared/audit/verify.h"
#include "shared/base/file.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::observe {

inline constexpr audit::Event kSign{
    .who = "uid:7", .action = "Sign", .key = "web", .digest = "\1\2"};

inline bool eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 6000 && !condition(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return condition();
}

class AuditFixture : public testing::Test {
 protected:
  AuditFixture() { options.path = cat(testing::TempDir(), "audit-", to_hex(random_bytes(8))); }
  ~AuditFixture() override {
    log.reset();
    std::filesystem::remove_all(options.path);
  }

  Result<std::string> sign(std::string_view digest) {
    if (sealed) return Error{Category::kUnavailable, "SEALED", "sealed"};
    const PkeyContext context(EVP_PKEY_CTX_new(key.get(), nullptr));
    std::string signature(72, '\0');
    size_t size = signature.size();
    EVP_PKEY_sign_init(context.get());
    EVP_PKEY_sign(context.get(), writable_data(signature), &size, byte_data(digest), digest.size());
    return signature.substr(0, size);
  }

  Result<std::unique_ptr<AuditLog>> try_open() {
    return AuditLog::open(
        options, [this](std::string_view digest) { return sign(digest); },
        [this]() -> Result<std::string> { return to_der(i2d_PUBKEY, key.get()); });
  }

  void open() {
    log.reset();
    log = *try_open();
  }

  void use(size_t times) { ASSERT_TRUE(log->record_uses(std::vector(times, kSign)).ok()); }

  // Fills one file after another.
  void fill_files(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      const std::string before = files().back().path;
      use(10);
      ASSERT_TRUE(eventually([&] { return files().back().path != before; }));
    }
  }

  [[nodiscard]] std::vector<audit::File> files() const { return *audit::list_files(options.path); }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const audit::File& file : files()) all += *read_file(file.path, 1 << 28);
    return all;
  }

  [[nodiscard]] std::vector<std::string> lines(std::string_view event = "") const {
    std::vector<std::string> found = split(text(), '\n');
    std::erase_if(found, [&](const std::string& line) {
      return line.empty() || (!event.empty() && audit::RecordView(line).text("event") != event);
    });
    return found;
  }

  // Replaces the log's only file.
  void rewrite(const std::string& contents) const {
    const Fd file(creat(files().back().path.c_str(), 0600));
    ASSERT_TRUE(write_all(file.get(), contents, "the log").ok());
  }

  [[nodiscard]] audit::Verdict verify(audit::VerifyOptions wanted = {}) const {
    wanted.paths = {options.path};
    wanted.public_keys = {to_der(i2d_PUBKEY, key.get())};
    return *audit::verify_log(wanted);
  }

  [[nodiscard]] std::string problems() const { return join(verify().problems, "\n"); }

  AuditOptions options{.checkpoint_seconds = 3600};
  Pkey key{EVP_EC_gen("P-256")};
  std::atomic<bool> sealed{false};
  std::unique_ptr<AuditLog> log;
};

}  // namespace pudica::observe
