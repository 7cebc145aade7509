#!/usr/bin/env bash
# Builds the addon with clang and runs its tests, and builds it for arm64. It needs clang and g++-aarch64-linux-gnu.
set -euo pipefail
cd "$(dirname "$0")/.."

addon=$(CXX=clang++ node scripts/build-addon.js --out build/clang.node)
GRAPHKIN_ADDON=$addon CI=true node node_modules/vitest/vitest.mjs run test/tensor/native.test.ts \
  test/sampling/in-place.test.ts test/tasks/recall-request.test.ts
CXX=aarch64-linux-gnu-g++ node scripts/build-addon.js --arch arm64 --out build/arm64.node
