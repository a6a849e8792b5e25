#include "settings/process_info.h"

#include <gmock/gmock.h>

namespace utilyze {
namespace {

TEST(ProcessInfo, TheInnermostLauncherGivesTheRank) {
  const ProcessInfo info = describe_process(
      {{"SLURM_PROCID", "1"}, {"SLURM_NTASKS", "2"}, {"RANK", "9"}, {"WORLD_SIZE", "16"}});
  EXPECT_EQ(info.rank, 9U);
  EXPECT_EQ(info.world_size, 16U);
  EXPECT_EQ(describe_process({{"RANK", "first"}}).rank, std::nullopt);
}

std::string id_with(Environment inner, Environment outer = {}) {
  inner.merge(outer);
  return describe_process(inner).run_id;
}

Environment step_of_two() {
  return {{"SLURM_JOB_ID", "42"},
          {"SLURM_STEP_ID", "3"},
          {"SLURM_STEP_NUM_TASKS", "2"},
          {"SLURM_PROCID", "0"}};
}

TEST(RunId, IsThatOfUtilyzeRunIfTheOutputsOwnNameHasOne) {
  EXPECT_EQ(id_with({{"UTILYZE_OUTPUT", "/t/trace.20260301-120000-583920.%p.bin"}}, step_of_two()),
            "20260301-120000-583920");
  EXPECT_EQ(id_with({{"UTILYZE_OUTPUT", "/t.20260301-120000-583920/trace.bin"}}), "");
  EXPECT_EQ(id_with({}), "");
}

TEST(RunId, DiffersBetweenStepsAndRequeuesButNotBetweenRanks) {
  EXPECT_EQ(id_with({}, step_of_two()), "slurm:42.3:0");
  EXPECT_EQ(id_with({{"SLURM_PROCID", "1"}}, step_of_two()), "slurm:42.3:0");
  EXPECT_EQ(id_with({{"SLURM_STEP_ID", "4"}}, step_of_two()), "slurm:42.4:0");
  EXPECT_EQ(id_with({{"SLURM_RESTART_COUNT", "1"}}, step_of_two()), "slurm:42.3:1");
  EXPECT_EQ(
      id_with({{"RANK", "9"}, {"WORLD_SIZE", "16"}, {"GROUP_WORLD_SIZE", "2"}}, step_of_two()),
      "slurm:42.3:0");
}

TEST(RunId, IsUnknownWhereAStepIsNotTheLaunch) {
  for (const Environment& inner :
       std::vector<Environment>{{{"SLURM_STEP_NUM_TASKS", "1"}},
                                {{"SLURM_PTY_PORT", "1234"}},
                                {{"SLURM_STEP_ID", "4294967290"}, {"SLURM_PROCID", "1"}},
                                {{"RANK", "0"}, {"WORLD_SIZE", "4"}},
                                {{"PMI_RANK", "0"}, {"PMI_SIZE", "16"}}}) {
    EXPECT_EQ(id_with(inner, step_of_two()), "") << inner.begin()->first;
  }
}

TEST(RunId, IsTorchrunsOnlyIfTorchrunMadeItUp) {
  const std::string uuid = "0f8fad5b-d9cb-469f-a165-70867728950e";
  const Environment worker{{"RANK", "1"},
                           {"WORLD_SIZE", "8"},
                           {"GROUP_WORLD_SIZE", "1"},
                           {"TORCHELASTIC_RUN_ID", uuid},
                           {"TORCHELASTIC_RESTART_COUNT", "2"}};
  EXPECT_EQ(id_with({}, worker), "torchrun:" + uuid + ":2");
  EXPECT_EQ(id_with({{"TORCHELASTIC_RUN_ID", "123"}}, worker), "");
  EXPECT_EQ(id_with({{"GROUP_WORLD_SIZE", "2"}}, worker), "");
}

TEST(RunId, IsTheNamespaceOfMpirunButNotOfAProgramOnItsOwn) {
  const Environment rank{{"OMPI_COMM_WORLD_RANK", "0"}, {"PMIX_NAMESPACE", "77"}};
  EXPECT_EQ(id_with({{"OMPI_COMM_WORLD_SIZE", "4"}}, rank), "pmix:77");
  EXPECT_EQ(id_with({{"OMPI_COMM_WORLD_SIZE", "1"}}, rank), "");
  EXPECT_EQ(id_with({{"PMIX_RANK", "0"}, {"PMIX_NAMESPACE", "77"}}), "");
}

}  // namespace
}  // namespace utilyze
