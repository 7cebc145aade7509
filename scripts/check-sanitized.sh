#!/usr/bin/env bash
# Runs native code's tests under AddressSanitizer and UndefinedBehaviorSanitizer, and then each libFuzzer target in
# test/fuzz for FUZZ_SECONDS. It needs g++, and clang with its runtimes.
set -euo pipefail
cd "$(dirname "$0")/.."

addon=$(node scripts/build-addon.js --sanitize)
# Node itself is not instrumented, and keeps memory until it exits, so its leaks would drown out ours.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
  GRAPHKIN_ADDON=$addon node node_modules/vitest/vitest.mjs run test/tensor/native.test.ts test/sampling/in-place.test.ts \
  test/tasks/recall-request.test.ts test/core/background.test.ts test/features/plain-rows.test.ts

for source in test/fuzz/*.cc; do
  fuzzer=build/fuzz-$(basename "$source" .cc)
  clang++ -std=c++17 -O1 -g -pthread -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -I node_modules/node-api-headers/include "$source" -o "$fuzzer"
  "$fuzzer" -seed=1 -max_total_time="${FUZZ_SECONDS:-8}" -max_len=1024 -timeout=20 -verbosity=0 -artifact_prefix="$fuzzer-"
  echo "Fuzzed $source."
done
