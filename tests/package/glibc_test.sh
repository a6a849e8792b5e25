#!/usr/bin/env bash
# The binaries need no library but glibc. Those of a portable build need no symbol version beyond
# 2.28; those of any other build call no function that 2.28 lacks, so that a portable one will link.
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"
export LC_ALL=C

# Passes on the NAME@GLIBC_VERSION lines that are beyond 2.28, or with ! those that are not.
too_new() { awk -F '@+GLIBC_' "NF == 2 && ${1:-}(split(\$2, v, \".\") < 2 || v[2] > 28)"; }
names() { sed 's/@.*//' | sort -u; }
symbols() { nm --format=just-symbols "$@" 2>/dev/null; }

if [[ -z $glibc ]]; then
  # A newer glibc keeps the old version of each function beside the new one.
  for library in libc.so.6 libm.so.6; do
    symbols -D --defined-only "$("$CXX" -print-file-name=$library)" | too_new !
  done >allowed
  # The compiler's own runtime and headers choose by the glibc that they were made for.
  for archive in libstdc++.a libgcc_eh.a; do
    symbols --undefined-only "$("$CXX" -print-file-name=$archive)"
  done >>allowed
  # The stat family was linked in before 2.33. cmake/glibc_backports.c has those after it.
  printf '%s\n' pthread_{cond_clockwait,mutex_clocklock,rwlock_clock{rd,wr}lock} {,f,l}stat{,64} \
    fstatat{,64} gettid arc4random{,_buf} >>allowed
fi

for binary in "$build"/{lib/libutilyze.so,bin/utilyze,bin/utilyze-report}; do
  readelf -d "$binary" >dynamic
  expect "" "$(awk '/NEEDED/ && !/\[(libc|libm|libdl|libpthread|librt)\.so|\[ld-linux/' dynamic)" \
    "libraries beyond glibc that $binary needs"
  symbols -D --undefined-only "$binary" >needed
  grep -q '@GLIBC_2' needed || fail "no symbol versions were found in $binary"
  if [[ -n $glibc ]]; then
    expect "" "$(too_new <needed | xargs)" "symbols of $binary beyond glibc 2.28"
    expect "" "$(grep -E 'RPATH|RUNPATH' dynamic | grep / || true)" "folders that $binary searches"
  else
    # From 2.38 the headers rename strtol and its like.
    expect "" "$(too_new <needed | sed 's/^__isoc23_//' | names | comm -23 - <(names <allowed) | xargs)" \
      "functions that $binary calls and glibc 2.28 lacks"
  fi
done
