#include "utilyze-report/export/export.h"

namespace utilyze::render {

Status write_export(std::string_view format, const analysis::Report& /*report*/,
                    std::vector<import::Input>& /*inputs*/, const std::string& /*path*/,
                    const OutputRules& /*rules*/) {
  return Status::error("this build cannot export to " + std::string(format));
}

}  // namespace utilyze::render
