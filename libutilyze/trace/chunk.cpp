#include "trace/chunk.h"

#define XXH_INLINE_ALL
#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "trace/bytes.h"

namespace utilyze::trace {
namespace {

constexpr int kCompressionLevel = 3;
constexpr int kWindowLog = 19;
constexpr std::size_t kMaxColumns = 1024;
/// A reach is a mantissa of this many bits, below the number of bits to shift it by.
constexpr unsigned kMantissaBits = 10;
/// A column this long gets its own zstd block, and so its own entropy tables.
constexpr std::size_t kOwnBlockBytes = 256;

std::uint32_t checksum(std::string_view bytes) { return XXH32(bytes.data(), bytes.size(), 0); }

std::string serialise(const ChunkHeader& header) {
  std::string out(kChunkMagic);
  put_fixed(out, header.type);
  put_fixed(out, header.reach);
  put_fixed(out, header.sequence);
  put_fixed(out, header.records);
  put_fixed(out, header.raw_size);
  put_fixed(out, header.stored_size);
  put_fixed(out, header.first_time);
  put_fixed(out, header.payload_checksum);
  put_fixed(out, checksum(out));
  return out;
}

Status compress(ZSTD_CCtx* context, std::string_view input, ZSTD_EndDirective directive,
                std::string& out) {
  ZSTD_inBuffer in{input.data(), input.size(), 0};
  std::size_t pending = 0;
  do {
    const std::size_t used = out.size();
    out.resize(used + ZSTD_compressBound(in.size - in.pos) + pending);
    ZSTD_outBuffer buffer{out.data(), out.size(), used};
    pending = ZSTD_compressStream2(context, &buffer, &in, directive);
    out.resize(buffer.pos);
    if (ZSTD_isError(pending) != 0) {
      return Status::error(std::string("zstd: ") + ZSTD_getErrorName(pending));
    }
  } while (in.pos < in.size || (directive != ZSTD_e_continue && pending != 0));
  return {};
}

}  // namespace

std::uint16_t reach_of(std::uint64_t nanoseconds) {
  const auto shift = static_cast<unsigned>(std::bit_width(nanoseconds >> (kMantissaBits - 1)));
  return static_cast<std::uint16_t>(shift << kMantissaBits | ((nanoseconds >> shift) + 1));
}

Time ChunkHeader::last_time() const {
  const std::uint64_t mantissa = reach & ((1U << kMantissaBits) - 1);
  const unsigned shift = reach >> kMantissaBits;
  Time last = first_time;
  add_to(last, mantissa == 0 || shift > 64 - kMantissaBits ? std::numeric_limits<Time>::max()
                                                           : mantissa << shift);
  return last;
}

std::string file_header() {
  std::string out(kFileMagic);
  put_fixed(out, kFormatVersion);
  return out;
}

Status check_file_header(std::string_view first_bytes) {
  if (first_bytes.empty()) {
    return Status::error("the file is empty");
  }
  ByteCursor cursor(first_bytes);
  if (!kFileMagic.starts_with(first_bytes.substr(0, kFileMagic.size()))) {
    return Status::error("not a utilyze trace");
  }
  cursor.bytes(kFileMagic.size());
  const auto version = cursor.fixed<std::uint32_t>();
  if (cursor.failed()) {
    return Status::error("the trace is cut off inside its header, so it holds no records");
  }
  if (version == 0) {
    return Status::error("the trace's header is damaged: it gives format version 0");
  }
  if (version > kFormatVersion) {
    return Status::error("the trace has format version " + std::to_string(version) +
                         ", newer than version " + std::to_string(kFormatVersion) +
                         " that this release reads; upgrade utilyze");
  }
  return {};
}

std::optional<ChunkHeader> parse_chunk_header(std::string_view bytes) {
  ByteCursor cursor(bytes);
  if (cursor.bytes(kChunkMagic.size()) != kChunkMagic) {
    return std::nullopt;
  }
  ChunkHeader header;
  header.type = cursor.fixed<std::uint16_t>();
  header.reach = cursor.fixed<std::uint16_t>();
  header.sequence = cursor.fixed<std::uint32_t>();
  header.records = cursor.fixed<std::uint32_t>();
  header.raw_size = cursor.fixed<std::uint32_t>();
  header.stored_size = cursor.fixed<std::uint32_t>();
  header.first_time = cursor.fixed<std::uint64_t>();
  header.payload_checksum = cursor.fixed<std::uint32_t>();
  const auto expected = cursor.fixed<std::uint32_t>();
  if (cursor.failed() || expected != checksum(bytes.substr(0, kChunkHeaderSize - 4))) {
    return std::nullopt;
  }
  return header;
}

Status check_chunk_limits(const ChunkHeader& header) {
  const auto refusal = [&](std::uint32_t claim, std::uint32_t limit, const char* unit) {
    return Status::error("chunk " + std::to_string(header.sequence) + " claims " +
                         std::to_string(claim) + unit + ", beyond the limit of " +
                         std::to_string(limit));
  };
  if (header.records > kMaxChunkRecords) {
    return refusal(header.records, kMaxChunkRecords, " records");
  }
  const std::uint32_t bytes = std::max(header.raw_size, header.stored_size);
  return bytes > kMaxChunkBytes ? refusal(bytes, kMaxChunkBytes, " bytes") : Status();
}

ChunkPacker::ChunkPacker() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) {
    throw std::bad_alloc();
  }
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, kWindowLog);
}

Result<std::string> ChunkPacker::pack(ChunkHeader header, const std::vector<Column>& columns) {
  std::string directory;
  put_varint(directory, columns.size());
  std::size_t raw_size = 0;
  for (const Column& column : columns) {
    put_varint(directory, column.id);
    put_varint(directory, column.bytes.size());
    raw_size += column.bytes.size();
  }
  raw_size += directory.size();

  ZSTD_CCtx* context = context_.get();
  ZSTD_CCtx_reset(context, ZSTD_reset_session_only);
  ZSTD_CCtx_setPledgedSrcSize(context, raw_size);
  std::string payload;
  UTILYZE_TRY(compress(context, directory, ZSTD_e_continue, payload));
  for (const Column& column : columns) {
    const bool own_block = column.bytes.size() >= kOwnBlockBytes;
    UTILYZE_TRY(
        compress(context, column.bytes, own_block ? ZSTD_e_flush : ZSTD_e_continue, payload));
  }
  UTILYZE_TRY(compress(context, {}, ZSTD_e_end, payload));

  header.raw_size = static_cast<std::uint32_t>(raw_size);
  header.stored_size = static_cast<std::uint32_t>(payload.size());
  header.payload_checksum = checksum(payload);
  return serialise(header) + payload;
}

ChunkUnpacker::ChunkUnpacker() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) {
    throw std::bad_alloc();
  }
}

std::optional<std::vector<Column>> ChunkUnpacker::unpack(const ChunkHeader& header,
                                                         std::string_view payload) {
  if (payload.size() != header.stored_size || checksum(payload) != header.payload_checksum) {
    return std::nullopt;
  }
  // It never shrinks: growing again would zero 32 MiB for each header that merely claims as much.
  raw_.resize(std::max<std::size_t>(raw_.size(), header.raw_size));
  if (ZSTD_decompressDCtx(context_.get(), raw_.data(), header.raw_size, payload.data(),
                          payload.size()) != header.raw_size) {
    return std::nullopt;
  }
  ByteCursor cursor(std::string_view(raw_).substr(0, header.raw_size));
  const std::uint64_t count = cursor.varint();
  if (count > kMaxColumns) {
    return std::nullopt;
  }
  std::vector<Column> columns(count);
  std::vector<std::uint64_t> sizes;
  for (Column& column : columns) {
    column.id = static_cast<std::uint32_t>(cursor.varint());
    sizes.push_back(cursor.varint());
  }
  for (std::size_t i = 0; i < count; ++i) {
    columns[i].bytes = cursor.bytes(sizes[i]);
  }
  if (cursor.failed()) {
    return std::nullopt;
  }
  return columns;
}

}  // namespace utilyze::trace
