#include "import/runs/summary_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <limits>
#include <utility>

#include "base/error_codes.h"
#include "base/file.h"
#include "import/input.h"
#include "import/runs/trace_file.h"
#include "trace/bytes.h"
#include "trace/chunk.h"
#include "trace/expansion.h"

namespace utilyze::import {
namespace {

constexpr std::uint32_t kSummaryVersion = 2;
constexpr std::uint64_t kMaxSummaryBytes = 1U << 30U;
constexpr std::size_t kPieceBytes = 4U << 20U;
/// What a run or a series of indices takes in memory, at most.
constexpr std::uint64_t kBytesPerHolding = 128;

enum class Piece : std::uint8_t { kEnd, kHead, kBody };

Status damaged_summary(const std::string& path) {
  return Status::error(path + ": the summary is damaged or cut off");
}

/// The pieces of one kind, joined.
Result<std::string> unpack_pieces(const SummaryFile& file, Piece wanted) {
  std::string joined;
  trace::ChunkUnpacker unpacker;
  std::string_view rest = std::string_view(file.bytes).substr(trace::kFileHeaderSize);
  for (std::uint32_t sequence = 0;; ++sequence) {
    const std::optional<trace::ChunkHeader> header = trace::parse_chunk_header(rest);
    if (!header || header->sequence != sequence || !trace::check_chunk_limits(*header).ok() ||
        trace::kChunkHeaderSize + header->stored_size > rest.size()) {
      return damaged_summary(file.path);
    }
    const std::string_view payload = rest.substr(trace::kChunkHeaderSize, header->stored_size);
    rest.remove_prefix(trace::kChunkHeaderSize + header->stored_size);
    if (header->type == static_cast<std::uint16_t>(Piece::kEnd)) {
      return rest.empty() ? Result<std::string>(std::move(joined)) : damaged_summary(file.path);
    }
    if (header->type != static_cast<std::uint16_t>(wanted)) {
      continue;
    }
    if (joined.size() + header->raw_size > trace::most_expanded(file.bytes.size())) {
      return trace::expands_too_far(file.path + ": the summary");
    }
    const auto columns = unpacker.unpack(*header, payload);
    if (!columns || columns->empty()) {
      return damaged_summary(file.path);
    }
    joined += columns->front().bytes;
  }
}

void put_text(std::string& out, std::string_view text) {
  trace::put_varint(out, text.size());
  out += text;
}

std::string encoded_head(const SummaryHead& head) {
  std::string out;
  put_text(out, head.job);
  trace::put_varint(out, head.first_work);
  trace::put_varint(out, head.last_work);
  trace::put_varint(out, head.holdings.size());
  for (const auto& [run, indices] : head.holdings) {
    put_text(out, run);
    trace::put_varint(out, indices.series().size());
    for (const auto& [first, last] : indices.series()) {
      trace::put_varint(out, first);
      trace::put_varint(out, last);
    }
  }
  for (const auto& [run, indices] : head.holdings) {
    trace::put_varint(out, head.continued.contains(run) ? 1 : 0);
  }
  trace::put_varint(out, head.adds_up_restarts ? 1 : 0);
  put_text(out, head.run_id);
  return out;
}

std::optional<SummaryHead> decoded_head(std::string_view bytes, std::uint64_t max_holdings,
                                        const std::string& path) {
  trace::ByteCursor in(bytes);
  SummaryHead head{.job = std::string(in.bytes(in.varint()))};
  head.first_work = in.varint();
  head.last_work = in.varint();
  const auto count = [&] {
    const std::uint64_t claimed = in.varint();
    if (claimed == 0 || claimed > max_holdings) {
      in.fail();
    }
    max_holdings -= std::min(claimed, max_holdings);
    return claimed;
  };
  for (std::uint64_t runs = count(); runs > 0 && !in.failed(); --runs) {
    IndexSet& indices = head.holdings[std::string(in.bytes(in.varint()))];
    for (std::uint64_t series = count(); series > 0 && !in.failed(); --series) {
      const std::uint64_t first = in.varint();
      const std::uint64_t last = in.varint();
      if (first > last || last > std::numeric_limits<std::uint32_t>::max()) {
        return std::nullopt;
      }
      indices.add(static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(last));
    }
  }
  // The first release did not store this, but the library only ever folded finished segments.
  const bool is_stored = !in.at_end();
  for (const auto& [run, indices] : head.holdings) {
    if (is_stored ? in.varint() != 0 : is_named_after(path, run)) {
      head.continued.insert(run);
    }
  }
  head.adds_up_restarts = is_stored && in.varint() != 0;
  head.run_id = in.at_end() ? "" : in.bytes(in.varint());
  return in.failed() ? std::nullopt : std::optional(std::move(head));
}

}  // namespace

Result<std::string> SummaryFile::body() const { return unpack_pieces(*this, Piece::kBody); }

Result<SummaryFile> read_summary(const std::string& path) {
  const Result<File> file = File::open(path, O_RDONLY);
  UTILYZE_TRY(file.status());
  struct stat info{};
  if (file->read_at(0, kSummaryMagic.size()) != kSummaryMagic ||
      fstat(file->descriptor(), &info) != 0) {
    return Status::error(path + ": not a summary", kNotATrace);
  }
  if (std::cmp_greater(info.st_size, kMaxSummaryBytes)) {
    return Status::error(path + ": the summary is larger than 1 GiB");
  }
  return parse_summary(path, file->read_at(0, static_cast<std::size_t>(info.st_size)));
}

Result<SummaryFile> parse_summary(std::string path, std::string bytes) {
  SummaryFile file{std::move(path), std::move(bytes)};
  trace::ByteCursor in(file.bytes);
  const bool has_magic = in.bytes(kSummaryMagic.size()) == kSummaryMagic;
  const auto version = in.fixed<std::uint32_t>();
  if (!has_magic || version == 0) {
    return damaged_summary(file.path);
  }
  if (version > kSummaryVersion) {
    return Status::error(fmt::format(
        "{}: the summary has version {}, newer than version {} that this release reads; upgrade "
        "utilyze",
        file.path, version, kSummaryVersion));
  }
  const Result<std::string> encoded = unpack_pieces(file, Piece::kHead);
  UTILYZE_TRY(encoded.status());
  std::optional<SummaryHead> head =
      decoded_head(*encoded, trace::most_expanded(file.bytes.size()) / kBytesPerHolding, file.path);
  if (!head) {
    return damaged_summary(file.path);
  }
  file.head = std::move(*head);
  file.version = version;
  return file;
}

Result<std::string> pack_summary(const SummaryHead& head, std::string_view body) {
  std::string out(kSummaryMagic);
  trace::put_fixed(out, kSummaryVersion);
  trace::ChunkPacker packer;
  std::uint32_t sequence = 0;
  const std::string encoded = encoded_head(head);
  for (auto [piece, rest] : {std::pair<Piece, std::string_view>(Piece::kHead, encoded),
                             {Piece::kBody, body},
                             {Piece::kEnd, ""}}) {
    do {
      const Result<std::string> chunk =
          packer.pack({.type = static_cast<std::uint16_t>(piece), .sequence = sequence++},
                      {{1, rest.substr(0, kPieceBytes)}});
      UTILYZE_TRY(chunk.status());
      out += *chunk;
      rest.remove_prefix(std::min(rest.size(), kPieceBytes));
    } while (!rest.empty());
  }
  return out;
}

}  // namespace utilyze::import
