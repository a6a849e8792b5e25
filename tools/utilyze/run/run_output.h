// Where `utilyze run` finds the library, and where it has the traces written.
#pragma once

#include <sys/stat.h>
#include <utilyze/status.h>

#include <string>
#include <vector>

#include "settings/launchers.h"

namespace utilyze::live {

/// Relative to this executable, so that an installation can be moved.
Result<std::string> find_injected_library();

/// UTILYZE_OUTPUT for a process that is one of several ranks: `chosen`, or else a directory named
/// after the launch.
Result<std::string> output_of_rank(const std::string& chosen, const RankOfMany& rank);

/// The directory into which all processes of one command record.
class RunDirectory {
 public:
  /// `chosen` is as for UTILYZE_OUTPUT. If it names a file, a new directory is made beside that,
  /// and the name becomes a link to it. So the name gives the whole run, even if we are killed.
  static Result<RunDirectory> create(const std::string& chosen);

  /// The value for UTILYZE_OUTPUT, which holds in any working directory.
  [[nodiscard]] std::string pattern() const;

  struct Outcome {
    std::vector<std::string> traces;  ///< Of this run only.
    std::string place;                ///< What to give `utilyze report`.
    bool has_other_traces = false;
  };

  /// Once the command has ended. If a file was asked for and only one process launched kernels, its
  /// trace gets that name, as it would have without `utilyze run`.
  [[nodiscard]] Outcome collect() const;

 private:
  Status make_beside(const std::string& file, const std::string& stamp);
  [[nodiscard]] std::string link_text() const;
  [[nodiscard]] std::string find_link() const;
  [[nodiscard]] std::string move_trace(const std::string& from, const std::string& to) const;
  void move_to_file(Outcome& outcome) const;

  std::string directory_;
  std::string file_;                  // Empty if a directory was asked for.
  std::string prefix_;                // Of the names of this run's traces, and of no other run's.
  mode_t permissions_ = DEFFILEMODE;  // The most that the file may have.
};

}  // namespace utilyze::live
