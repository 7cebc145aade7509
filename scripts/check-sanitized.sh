#!/usr/bin/env bash
# Runs the native kernels' tests under AddressSanitizer and UndefinedBehaviorSanitizer.
set -euo pipefail
cd "$(dirname "$0")/.."

node scripts/build-addon.js --sanitize
# Node itself is not instrumented, and keeps memory until it exits, so its leaks would drown out ours.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
  GRAPHKIN_ADDON="$PWD/build/sanitized.node" node node_modules/vitest/vitest.mjs run test/tensor/native.test.ts
