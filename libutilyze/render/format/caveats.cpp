#include "render/format/caveats.h"

#include <algorithm>

#include "report/units.h"
#include "trace/losses.h"

namespace utilyze::render {

std::string describe(const LossRow& loss) {
  const std::string meaning(loss::info_of(loss.kind).meaning);
  return loss.kind + " (" + (loss.count ? grouped(*loss.count) : "number unknown") + ")" +
         (meaning.empty() ? "" : ": " + meaning);
}

std::string describe(const NoticeRow& notice) {
  return (notice.device ? "GPU " + std::to_string(*notice.device) + ": " : "") + notice.message +
         (notice.fix.empty() ? "" : " ") + notice.fix;
}

std::string incomplete_warning(const Report& report, const char* consequence) {
  if (std::ranges::none_of(report.losses, loss::hides_work, &LossRow::kind)) {
    return {};
  }
  return std::string(report.complete ? "Some records were lost" : "The trace is incomplete") +
         ", so " + consequence;
}

}  // namespace utilyze::render
