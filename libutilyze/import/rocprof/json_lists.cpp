#include "import/rocprof/json_lists.h"

#include <istream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace utilyze::import::rocprof {
namespace {

class ListWalker : public chrome::TextSax<ListWalker> {
 public:
  ListWalker(InputStream& in, ListListener& listener) : TextSax(in), listener_(listener) {}

  void name(std::string_view key) {
    if (skipped_levels_ == 0) {
      path_.resize(levels_.back().prefix);
      path_ += key;
    }
  }

  bool any_process = false;

 private:
  friend TextSax;

  enum class Place : std::uint8_t {
    kDocument,
    kProcesses,
    kProcess,  ///< Or an object within it that is in no list.
    kList,
    kElement,  ///< Or an object within it.
    kOperations,
    kSkipped,
  };

  struct Level {
    Place place = Place::kDocument;
    std::size_t prefix = 0;  ///< The length of the path before this level's keys.
  };

  [[nodiscard]] Place place_of_new(bool is_array) const {
    constexpr std::size_t kMaxLevels = 10;
    if (levels_.empty()) {
      return is_array ? Place::kSkipped : Place::kDocument;
    }
    const auto either = [&](Place of_array, Place of_object) {
      return is_array ? of_array : of_object;
    };
    switch (levels_.size() < kMaxLevels ? levels_.back().place : Place::kSkipped) {
      case Place::kDocument:
        return path_ == kJsonKey ? either(Place::kProcesses, Place::kProcess) : Place::kSkipped;
      case Place::kProcesses:
        return either(Place::kSkipped, Place::kProcess);
      case Place::kProcess:
        return either(Place::kList, Place::kProcess);
      case Place::kList:
        return either(Place::kSkipped, Place::kElement);
      case Place::kElement:
        return either(path_ == "operations" ? Place::kOperations : Place::kSkipped,
                      Place::kElement);
      default:
        return Place::kSkipped;
    }
  }

  bool open(bool is_array) {
    const Place place = skipped_levels_ > 0 ? Place::kSkipped : place_of_new(is_array);
    if (place == Place::kSkipped) {
      ++skipped_levels_;
      return true;
    }
    const bool is_nested = !levels_.empty() && levels_.back().place == place;
    if (place == Place::kProcess && !is_nested) {
      any_process = true;
      listener_.on_process();
    } else if (place == Place::kList) {
      list_ = path_;
    }
    operations_ = 0;
    path_ = is_nested ? path_ + '/' : "";
    levels_.push_back({place, path_.size()});
    return true;
  }

  bool close() {
    if (skipped_levels_ > 0) {
      --skipped_levels_;
      return true;
    }
    const Place closed = levels_.back().place;
    levels_.pop_back();
    if (closed == Place::kList) {
      path_ = list_;
    } else if (closed == Place::kElement && levels_.back().place == Place::kList) {
      listener_.on_element(list_, element_);
      element_.clear();
    }
    return true;
  }

  bool scalar(std::string_view text) {
    const Place place =
        skipped_levels_ > 0 || levels_.empty() ? Place::kSkipped : levels_.back().place;
    if (place == Place::kElement) {
      element_.add(path_, text);
    } else if (place == Place::kOperations) {
      element_.add("operations/" + std::to_string(operations_++), text);
    } else if (place == Place::kProcess || place == Place::kList) {
      listener_.on_value(place == Place::kList ? list_ : path_, text);
    }
    return true;
  }

  ListListener& listener_;
  std::vector<Level> levels_;
  std::size_t skipped_levels_ = 0;
  std::string path_;
  std::string list_;
  chrome::Fields element_;
  std::size_t operations_ = 0;
};

}  // namespace

Result<chrome::Ending> parse_lists(InputStream& in, ListListener& listener) {
  ListWalker walker(in, listener);
  std::istream stream(&in);
  const bool is_whole = nlohmann::json::sax_parse(stream, &walker);
  UTILYZE_TRY(in.status());
  if (!is_whole && !(stream.eof() && walker.any_process)) {
    return Status::error("not valid JSON at " + walker.problem);
  }
  if (!walker.any_process) {
    return Status::error("JSON of rocprofv3, but \"rocprofiler-sdk-tool\" lists no process");
  }
  return is_whole && !in.cut_off() ? chrome::Ending::kWhole : chrome::Ending::kCutOff;
}

}  // namespace utilyze::import::rocprof
