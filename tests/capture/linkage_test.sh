#!/usr/bin/env bash
# Usage: linkage_test.sh LIBUTILYZE
set -euo pipefail
export LC_ALL=C
diff <(nm -D --defined-only "$1" | awk '{print $3}' | sort) \
  <(printf '%s\n' InitializeInjection InitializeInjectionNvtx InitializeInjectionNvtx2 \
    InitializeInjectionNvtxExtension ncclProfiler_v{4,5} utilyze_{begin_block,end_block,request})
beyond_glibc=$(readelf -d "$1" | awk '/NEEDED/ && !/\[(libc|libm|libdl|libpthread|librt)\.so|\[ld-linux/')
diff <(echo "$beyond_glibc") <(echo)
