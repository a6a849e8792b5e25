#!/usr/bin/env bash
# An installed tree serves the main job and a CMake project, wherever it is moved.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"

quietly cmake --install "$build" --prefix "$scratch/prefix"
mv prefix 'moved here'
! grep -rIlF -e "$source_dir" -e "$build" -e "$scratch" 'moved here' ||
  fail "these files name a folder of the machine that built them"
build_consumer built -DCMAKE_PREFIX_PATH="$scratch/moved here"
main_job built

# Each way to write a file leaves the old one whole if it cannot finish, and spares its inputs.
report="$scratch/moved here/bin/utilyze-report"
mkdir outputs
cd outputs
cp "$source_dir/samples/known_answers.bin" input
while read -ra command; do
  echo old >output
  status=0
  said=$( (trap '' XFSZ && ulimit -f 0 && "$report" "${command[@]}" -o output) 2>&1) || status=$?
  expect "2 old input output" "$status $(cat output) $(echo *)" "${command[*]} on a full disk ($said)"
  ln -f input output
  status=0
  said=$("$report" "${command[@]}" -o output 2>&1) || status=$?
  expect 2 $status "${command[*]} over its input ($said)"
  cmp input "$source_dir/samples/known_answers.bin"
  rm output
  quietly "$report" "${command[@]}" -o output
done <<'END'
input
input --format json
input --format html
memory input
baseline input
export input --to perfetto
export input --to sqlite
dump input
convert input
END
