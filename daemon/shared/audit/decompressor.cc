#include "shared/audit/decompressor.h"

#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "shared/base/text.h"

namespace pudica::audit {
namespace {

// zlib's streams and liblzma's have the same four members.
template <typename Stream, typename Step>
size_t step_stream(Stream& stream, std::string_view& input, std::span<char> output, Step step) {
  stream.next_in = byte_data(input);
  stream.avail_in = input.size();
  stream.next_out = reinterpret_cast<uint8_t*>(output.data());
  stream.avail_out = output.size();
  step();
  input.remove_prefix(input.size() - stream.avail_in);
  return output.size() - stream.avail_out;
}

class Gzip final : public Decompressor {
 public:
  Gzip() : status_(inflateInit2(&stream_, 16 + MAX_WBITS)) {}
  ~Gzip() override { inflateEnd(&stream_); }

  std::optional<size_t> unpack(std::string_view& input, std::span<char> output) override {
    if (whole_ && input.empty()) return 0;
    if (whole_) inflateReset(&stream_);
    const size_t size =
        step_stream(stream_, input, output, [this] { status_ = inflate(&stream_, Z_NO_FLUSH); });
    whole_ = status_ == Z_STREAM_END;
    return whole_ || status_ == Z_OK ? std::optional(size) : std::nullopt;
  }

 private:
  z_stream stream_{};
  int status_;
};

class Xz final : public Decompressor {
 public:
  Xz() : status_(lzma_stream_decoder(&stream_, uint64_t{128} << 20, LZMA_CONCATENATED)) {}
  ~Xz() override { lzma_end(&stream_); }

  std::optional<size_t> unpack(std::string_view& input, std::span<char> output) override {
    if (whole_) return 0;
    const lzma_action action = input.empty() ? LZMA_FINISH : LZMA_RUN;
    const size_t size =
        step_stream(stream_, input, output, [&] { status_ = lzma_code(&stream_, action); });
    whole_ = status_ == LZMA_STREAM_END;
    return whole_ || status_ == LZMA_OK ? std::optional(size) : std::nullopt;
  }

 private:
  lzma_stream stream_ = LZMA_STREAM_INIT;
  lzma_ret status_;
};

class Zstandard final : public Decompressor {
 public:
  ~Zstandard() override { ZSTD_freeDCtx(context_); }

  std::optional<size_t> unpack(std::string_view& input, std::span<char> output) override {
    if (whole_ && input.empty()) return 0;
    if (context_ == nullptr) return std::nullopt;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t wanted = ZSTD_decompressStream(context_, &to, &from);
    input.remove_prefix(from.pos);
    whole_ = wanted == 0;
    return ZSTD_isError(wanted) == 0 ? std::optional(to.pos) : std::nullopt;
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

template <typename Kind>
std::unique_ptr<Decompressor> make_decompressor() {
  return std::make_unique<Kind>();
}

constexpr struct {
  std::string_view ending;
  std::unique_ptr<Decompressor> (*make)();
} kCompressions[] = {{".gz", make_decompressor<Gzip>},
                     {".xz", make_decompressor<Xz>},
                     {".zst", make_decompressor<Zstandard>}};

}  // namespace

std::string_view uncompressed_name(std::string_view name) {
  for (const auto& [ending, make] : kCompressions) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  return name;
}

std::unique_ptr<Decompressor> Decompressor::for_name(std::string_view name) {
  for (const auto& [ending, make] : kCompressions) {
    if (name.ends_with(ending)) return make();
  }
  return nullptr;
}

}  // namespace pudica::audit
