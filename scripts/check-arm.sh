#!/usr/bin/env bash
# Builds the addon for arm64, and under emulation runs the kernels' tests and the main job. It needs an x64 Debian with
# g++-aarch64-linux-gnu, qemu-user and mmdebstrap, and the right to run the last.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

system="$HOME/.cache/graphkin/debian-arm64"
[ -x "$system/usr/bin/node" ] ||
  mmdebstrap --quiet --variant=extract --architectures=arm64 --skip=check/qemu --include=nodejs trixie "$system" \
    http://deb.debian.org/debian
ln -sfn usr/lib "$system/lib"
# npm has installed only this machine's builds of these, and Node looks in NODE_PATH for others.
version() { node -p "require('./node_modules/$1/package.json').version"; }
npm install --silent --prefix "$system/opt" --prefer-offline --force --no-audit --no-fund --ignore-scripts \
  "@duckdb/node-bindings-linux-arm64@$(version @duckdb/node-bindings)" "@lmdb/lmdb-linux-arm64@$(version lmdb)"

addon=$(CXX=aarch64-linux-gnu-g++ node scripts/build-addon.js --arch arm64 --out build/arm64.node)
cat >"$work/node" <<END
#!/bin/sh
export GRAPHKIN_ADDON="$addon" NODE_PATH="$system/opt/node_modules"
exec qemu-aarch64 -cpu neoverse-n1 -L "$system" "$system/usr/bin/node" "\$@"
END
chmod +x "$work/node"

# Vitest itself runs here, and starts its workers with the emulated Node. That cannot start a process of its own.
CI=true node --import "data:text/javascript,process.execPath='$work/node'" node_modules/vitest/vitest.mjs run \
  test/tensor/native.test.ts test/tasks/recall-request.test.ts --testNamePattern '^(?!.*never crashes)'

cd "$work"
node --input-type=module -e "await (await import('$root/dist/examples/social-graph.js')).writeSocialGraph('.', 300)"
"$work/node" "$root/dist/cli/main.js" load
for side in "$work/node:arm64" node:x64; do
  "${side%:*}" "$root/dist/cli/main.js" lookalike --seeds seeds.csv --top 20 --name "${side##*:}" --out "${side##*:}.csv" 2>notices
  if grep -i "kernels" notices; then exit 1; fi
done
# Rounding differs between the two, so their audiences are alike and need not be the same.
shared=$(tail -q -n +2 arm64.csv x64.csv | cut -d, -f1 | sort | uniq -d | wc -l)
echo "On arm64, the main job chose $shared of the 20 users that it chose on x64."
[ "$shared" -ge 15 ]
