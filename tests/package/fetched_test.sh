#!/usr/bin/env bash
# Builds the last commit through FetchContent from a git URL, and runs the main job from it. As that
# compiles the product again, .ci/run calls it with ccache, and ctest does not.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

options=(-DGIT_URL="file://$source_dir" -DGIT_TAG="$(git -C "$source_dir" rev-parse HEAD)"
  -DFETCHCONTENT_BASE_DIR="$scratch/fetched" -DCMAKE_BUILD_TYPE=Release ${CI:+-DUTILYZE_WERROR=ON})
checkout=$scratch/fetched/utilyze-src
export CCACHE_BASEDIR=$checkout
cp -r "$source_dir/tests/package/consumer" .

# On a machine with nothing but zstd and xxHash, there are still the reader and the C API.
cached() { sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"; }
for name in utilyze_zstd_INCLUDE_DIR utilyze_zstd_LIBRARY utilyze_xxhash_INCLUDE_DIR; do
  options+=("-D$name=$(cached $name)")
done
bare=("${options[@]}" -DCMAKE_FIND_ROOT_PATH="$scratch/nothing"
  -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}"=ONLY" -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER)
# ccache can reuse the objects of build/ only from the same place beside the sources, so this step
# fetches them and the others build in there.
quietly cmake -S consumer -B fetching "${bare[@]}"
build_consumer "$checkout/bare" "${bare[@]}"
[[ ! -e $checkout/bare/paths.env ]] || fail "the tools were built without their libraries"
expect 1000 "$("$checkout/bare/count_kernels" "$checkout/samples/known_answers.bin")" "kernels"

ln -s "$source_dir/.deps" "$checkout/.deps"
for name in UTILYZE_{CUPTI,CUDA,NVML}_INCLUDE_DIR; do
  folder=$(cached "$name")
  options+=("-D$name=${folder/#"$source_dir"/"$checkout"}")
done
build_consumer "$checkout/build" "${options[@]}"
main_job "$checkout/build"
echo "tests/package/fetched_test.sh: passed"
