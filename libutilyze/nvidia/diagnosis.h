// Turns a failed CUPTI call into something a user can act on.
#pragma once

#include <utilyze/status.h>

#include <string>

namespace utilyze::nvidia {

struct Diagnosis {
  std::string code;   ///< For Notice::code.
  std::string cause;  ///< A clause, with the failed call in brackets.
  std::string fix;
};

Diagnosis diagnose(const Status& failure);

}  // namespace utilyze::nvidia
