#!/usr/bin/env bash
# Replays the Dockerfile's steps without Docker, each stage in a bare Debian root, and runs the main job in the last one:
# as its user, with only /data and /tmp writable. It needs root, debootstrap and micromamba.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root= directory=/ user=root entry=() read_only=

# Runs a command in the stage's root. Its mounts are its own, and end with it.
inside() {
  unshare --mount bash -euc '
    mount --bind "$1" "$1" && mount -t proc proc "$1/proc" && mount -t tmpfs tmpfs "$1/dev"
    for name in null zero random urandom; do touch "$1/dev/$name" && mount --bind "/dev/$name" "$1/dev/$name"; done
    ln -s /proc/self/fd "$1/dev/fd" && mkdir -m 1777 "$1/dev/shm"
    if [ -n "$4" ]; then
      mount --bind "$1/data" "$1/data" && mount -t tmpfs tmpfs "$1/tmp" && mount -o remount,bind,ro "$1"
    fi
    exec chroot --userspec "$3:$3" "$1" /usr/bin/env -i -C "$2" PATH=/usr/local/bin:/usr/sbin:/usr/bin \
      HOME="$([ "$3" = root ] && echo /root || echo "/home/$3")" DEBIAN_FRONTEND=noninteractive \
      NODE_EXTRA_CA_CERTS=/etc/authorities.crt OPENSSL_CONF=/dev/null "${@:5}"
  ' inside "$root" "$directory" "$user" "$read_only" "$@" </dev/null
}

# What `node:RELEASE-SUITE` has that the steps rely on: Node, npm, the user `node` and, unless it is slim, a compiler.
start_stage() {
  IFS=:- read -r _ release suite slim <<<"$1"
  [ -d "$work/$suite" ] || debootstrap --variant=minbase "$suite" "$work/$suite" >/dev/null
  root=$work/stage-$2 directory=/ user=root
  cp -a "$work/$suite" "$root"
  cp /etc/hosts /etc/resolv.conf "$root/etc/"
  cp /etc/ssl/certs/ca-certificates.crt "$root/etc/authorities.crt"
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
  echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/quick"
  apt-config dump --no-empty Acquire::http Acquire::Check-Date Acquire::Check-Valid-Until >"$root/etc/apt/apt.conf.d/host"
  cp -a "$(dirname "$("$checkout/scripts/node-release.sh" "$release")")" "$root/opt/node"
  ln -s /opt/node/bin/{node,npm,npx} "$root/usr/local/bin/"
  inside useradd --uid 1000 --create-home node
  [ -n "$slim" ] || inside sh -c 'apt-get update && apt-get install -y --no-install-recommends g++' >/dev/null
}

copy() {
  if [[ $1 == --from=* ]]; then
    target=$root$directory/$3
    mkdir -p "${target%/*}"
    cp -a "$work/stage-${1#--from=}$2" "$target"
  else tar -C "$checkout/$1" --anchored --exclude-from <(sed 's|^|./|' "$checkout/.dockerignore") -c . | tar -C "$root$directory/$2" -x
  fi
}

# Without -r, `read` joins continued lines.
while read step rest; do
  read -ra words <<<"$rest"
  case $step in
    FROM) start_stage "${words[0]}" "${words[2]:-last}" ;;
    WORKDIR) directory=$rest && mkdir -p "$root$rest" ;;
    COPY) copy "${words[@]}" ;;
    RUN) inside sh -c "$rest" >"$work/log" 2>&1 || { cat "$work/log" && exit 1; } ;;
    USER) user=$rest ;;
    ENTRYPOINT) read -ra entry <<<"${rest//[][\",]/}" ;;
    EXPOSE | CMD | "#"* | "") ;;
    *) echo "The Dockerfile's step $step is not known here." >&2 && exit 1 ;;
  esac
done <"$checkout/Dockerfile"

read_only=yes
if inside touch /app/x 2>/dev/null || inside touch /home/node/x 2>/dev/null; then exit 1; fi
inside node /app/dist/examples/quickstart.js >/dev/null
inside "${entry[@]}" load .graphkin/example/graph.yaml
job=(lookalike --seeds .graphkin/example/seeds.csv --top 100)
inside "${entry[@]}" "${job[@]}" --out one.csv 2>"$work/notices"
if grep -i kernels "$work/notices"; then exit 1; fi
inside graphkin "${job[@]}" --out two.csv --workers 2
[ "$(cat "$root"/data/{one,two}.csv | wc -l)" = 202 ]
echo "The image's steps ran, and so did the job, as $user on a read-only root."
