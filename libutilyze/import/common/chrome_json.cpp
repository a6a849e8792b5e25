#include "import/common/chrome_json.h"

#include <istream>
#include <nlohmann/json.hpp>

#include "base/decimal.h"
#include "base/error_codes.h"
#include "import/common/chrome_resync.h"
#include "import/common/replay_stream.h"

namespace utilyze::import::chrome {
namespace {

constexpr std::size_t kMaxFields = 1024;
constexpr std::size_t kMaxNesting = 512;
/// Longer lists hold nothing that is read, but for those that are kept as text.
constexpr std::size_t kMaxListed = 3;
constexpr std::size_t kMaxLevelsInItem = 3;
constexpr std::size_t kMaxListBytes = 4096;

bool is_kept_as_text(std::string_view path) {
  return path == "args/Input Dims" || path == "args/Input type" || path == "args/Concrete Inputs";
}

/// An item is an element of a top-level array.
class Walker : public TextSax<Walker> {
 public:
  Walker(InputStream& in, ReplayStream& replay, Listener& listener)
      : TextSax(in), replay_(replay), listener_(listener) {}

  void name(std::string_view key) {
    path_.resize(levels_.back().prefix);
    path_ += key;
    if (levels_.size() == 1) {
      replay_.mark();
    } else if (first_event_key_.empty() && in_events() && levels_.size() == item_depth_ + 1) {
      first_event_key_ = path_;
    }
  }

  /// After an error: reports what was lost, and prepares for parsing again. Returns how the file
  /// ends if there is nothing more to parse.
  std::optional<Ending> recover(std::span<const std::string_view> top_level_keys) {
    const Resync found = resynchronise(
        replay_,
        {first_event_key_, has_events_, is_bare_array_ ? top_level_keys.first(0) : top_level_keys});
    if (in_events() && (levels_.size() > item_depth_ || found.may_hold_event)) {
      listener_.on_malformed_event(item_);
    } else {
      listener_.on_malformed_metadata();
    }
    if (found.place == Resync::Place::kEndOfFile) {
      const bool closed =
          (!in_events() || found.closes_a_list) && found.last == (is_bare_array_ ? ']' : '}');
      return closed ? Ending::kWhole : Ending::kCutOff;
    }
    levels_.clear();
    item_depth_ = list_depth_ = 0;
    path_.clear();
    item_.clear();
    has_restarted_ = true;
    if (found.place == Resync::Place::kTopLevelKey) {
      replay_.restart("{");
    } else {
      replay_.restart(is_bare_array_ ? "[" : "{\"traceEvents\":[");
    }
    return std::nullopt;
  }

  /// Text after a whole document may be a second trace, of which nothing must be added to this one.
  [[nodiscard]] bool can_recover() const {
    return levels_.size() < kMaxNesting && (!levels_.empty() || has_restarted_);
  }

  bool is_trace = false;
  bool any_events = false;

 private:
  friend TextSax;

  struct Level {
    std::size_t prefix = 0;  ///< The length of the path before this level's keys.
    bool is_array = false;
    std::size_t elements = 0;
  };

  [[nodiscard]] bool in_events() const {
    return item_depth_ == 1 || (item_depth_ != 0 && array_ == "traceEvents");
  }

  /// Names the value that comes next, and says whether it is worth keeping.
  bool next_value() {
    if (!levels_.empty() && levels_.back().is_array && levels_.size() != item_depth_) {
      Level& list = levels_.back();
      if (list.elements == kMaxListed) {
        return false;
      }
      path_.resize(list.prefix);
      path_ += static_cast<char>('0' + list.elements++);
    }
    return levels_.size() <= item_depth_ + kMaxLevelsInItem;
  }

  void add_to_list(std::string_view text) {
    const char* separator = levels_.size() == list_depth_ ? "|" : ",";
    if (list_.size() < kMaxListBytes) {
      list_.append(levels_.back().elements++ == 0 ? "" : separator).append(text);
    }
  }

  bool scalar(std::string_view text) {
    if (list_depth_ != 0) {
      add_to_list(text);
      return true;
    }
    if (!next_value()) {
      return true;
    }
    if (item_depth_ == 0) {
      listener_.on_value(path_, text);
    } else if (levels_.size() == item_depth_) {
      finish_item();
    } else {
      item_.add(path_, text);
    }
    return true;
  }

  bool open(bool is_array) {
    if (levels_.size() == kMaxNesting) {
      problem = "depth " + std::to_string(kMaxNesting) + ": nested too deeply";
      return false;
    }
    if (list_depth_ != 0) {
      add_to_list("[");
      levels_.push_back({path_.size(), is_array});
      return true;
    }
    next_value();
    if (is_array && item_depth_ != 0 && is_kept_as_text(path_)) {
      list_.clear();
      list_path_ = path_;
      list_depth_ = levels_.size() + 1;
    }
    if (item_depth_ == 0 && is_array && levels_.size() <= 1) {
      item_depth_ = levels_.size() + 1;
      array_ = path_;
      is_trace = is_trace || array_ == "traceEvents";
      is_bare_array_ = is_bare_array_ || item_depth_ == 1;
      has_events_ = has_events_ || in_events();
    }
    if (levels_.size() <= item_depth_) {
      path_.clear();
      replay_.mark();
    } else {
      path_ += '/';
    }
    levels_.push_back({path_.size(), is_array});
    return true;
  }

  bool close() {
    if (list_depth_ == levels_.size()) {
      list_depth_ = 0;
      item_.add(list_path_, list_.size() < kMaxListBytes ? std::string_view(list_) : "");
    } else if (list_depth_ != 0 && list_.size() < kMaxListBytes) {
      list_ += ']';
    }
    levels_.pop_back();
    if (levels_.size() < item_depth_) {
      item_depth_ = 0;
      replay_.mark();
    } else if (item_depth_ != 0 && levels_.size() == item_depth_) {
      finish_item();
    }
    return true;
  }

  void finish_item() {
    replay_.mark();
    if (in_events()) {
      any_events = true;
      is_trace = is_trace || !item_.text("ph").empty();
      listener_.on_event(item_);
    } else {
      listener_.on_element(array_, item_);
    }
    item_.clear();
  }

  ReplayStream& replay_;
  Listener& listener_;
  std::vector<Level> levels_;
  std::size_t item_depth_ = 0;  ///< The depth inside the top-level array that is open, or 0.
  std::string array_;
  std::string path_;
  Fields item_;
  std::size_t list_depth_ = 0;  ///< The same for a list that is kept as text.
  std::string list_path_;
  std::string list_;
  std::string first_event_key_;
  bool is_bare_array_ = false;
  bool has_events_ = false;  ///< Their list has begun.
  bool has_restarted_ = false;
};

}  // namespace

std::string_view Fields::text(std::string_view path) const {
  for (std::size_t i = 0; i < used_; ++i) {
    if (entries_[i].first == path) {
      return entries_[i].second;
    }
  }
  return {};
}

std::optional<std::int64_t> Fields::number(std::string_view path) const {
  return parse_decimal(text(path));
}

std::optional<std::int64_t> Fields::nanoseconds(std::string_view path) const {
  return parse_decimal(text(path), 3);
}

void Fields::add(std::string_view path, std::string_view value) {
  if (used_ == kMaxFields) {
    return;
  }
  if (used_ == entries_.size()) {
    entries_.emplace_back();
  }
  entries_[used_].first = path;
  entries_[used_++].second = value;
}

std::string describe_json_error(std::size_t byte, std::string_view what) {
  // "[json.exception.parse_error.101] parse error at line 3, column 7: syntax error ..."
  const std::size_t line = what.find("line ");
  return line == std::string_view::npos
             ? "byte " + std::to_string(byte) + ": a number is too large"
             : std::string(what.substr(line, what.find("; last read") - line));
}

Result<Ending> parse(InputStream& in, std::span<const std::string_view> top_level_keys,
                     Listener& listener) {
  ReplayStream replay(in);
  Walker walker(in, replay, listener);
  const auto failure = [&](const std::string& message) {
    return Status::error(message, walker.is_trace ? ErrorCode{} : kNotATrace);
  };
  std::optional<Ending> ending;
  bool is_invalid = false;
  bool had_flaws = false;
  while (!ending && !is_invalid) {
    std::istream stream(&replay);
    if (nlohmann::json::sax_parse(stream, &walker)) {
      ending = Ending::kWhole;
    } else if (stream.eof()) {
      ending = Ending::kCutOff;
    } else if (walker.can_recover()) {
      had_flaws = true;
      ending = walker.recover(top_level_keys);
    } else {
      is_invalid = true;
    }
  }
  if (!in.status().ok()) {
    return failure(in.status().message());
  }
  if (is_invalid || (had_flaws && !walker.any_events) ||
      (!walker.is_trace && !walker.problem.empty())) {
    return failure("not valid JSON at " + walker.problem);
  }
  if (!walker.is_trace) {
    return failure(
        "JSON, but not a utilyze trace or a PyTorch profiler trace: it has no \"traceEvents\"");
  }
  return in.cut_off() ? Ending::kCutOff : *ending;
}

}  // namespace utilyze::import::chrome
