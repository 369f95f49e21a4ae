#!/bin/bash
# Runs install.sh in arm64 roots under qemu-user-static, and then what it installed.
# Usage: sudo benchmarks/install/arm64.sh [bookworm] [trixie]     (slow; its timings mean nothing)
# shellcheck source=roots.sh
. "$(dirname "${BASH_SOURCE[0]}")/roots.sh"

emulate_arm64() {
    local handlers=/proc/sys/fs/binfmt_misc
    [[ $(uname -m) != aarch64 ]] || return 0
    mountpoint -q $handlers || mount -t binfmt_misc binfmt_misc $handlers
    [[ ! -e $handlers/qemu-aarch64 ]] || return 0
    grep '^:' /usr/lib/binfmt.d/qemu-aarch64.conf >$handlers/register
    trap 'echo -1 >/proc/sys/fs/binfmt_misc/qemu-aarch64' EXIT
}

# A Pi 4's processor. ONNX Runtime crashes on the host's /proc/cpuinfo, which qemu passes through.
# shellcheck disable=SC2016
AS_PI=(--as-pid2 --setenv=QEMU_CPU=cortex-a72 --setenv=PIP_COMPILE=false
    sh -ec 'mount --bind /etc/cpuinfo /proc/cpuinfo; exec "$@"' sh)

describe_processor() {
    printf 'processor\t: %s\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41
CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n' \
        $(seq 0 $(($(nproc --all) - 1)))
}

offline() { "${NSPAWN[@]}" --directory="$root" --private-network "${AS_PI[@]}" "$@" </dev/null; }
as_service() { offline runuser -u unlens -- "$@"; }

try_release() {
    local python=/opt/unlens/current/bin/python
    root=$ROOTS/$1-arm64-trial
    bootstrap "$1" arm64
    copy_root "$ROOTS/$1-arm64" "$root"
    describe_processor >"$root/etc/cpuinfo"
    mkdir "$root/root/unlens"
    git -C "$REPOSITORY" ls-files -z --cached --others --exclude-per-directory=.gitignore |
        tar -cC "$REPOSITORY" --null --ignore-failed-read -T - | tar -xC "$root/root/unlens"
    echo "== $1, arm64"
    check "installs from a checkout" \
        online "$root" "${AS_PI[@]}" /root/unlens/install.sh --basler --name booth
    [[ -L $root/opt/unlens/current ]] || return 0
    check "changes an option with no network" \
        says 'Setup code: +[A-Z0-9-]{8}' offline unlens-install --new-code
    check "the service is enabled" offline systemctl is-enabled unlens
    check "NumPy is the system's own" \
        says '^/usr/lib/python3/' offline $python -c 'import numpy; print(numpy.__file__)'
    check "the doctor runs a model" says '^ok +Model' as_service unlens doctor
    check "serves a live picture from the simulator" as_service $python -c "$WATCH" \
        demo --no-browser --port 8000
    check "takes a frame from pylon's emulator" offline env PYLON_CAMEMU=1 $python -c \
        'from unlens_device.cameras import open_camera; open_camera("basler:0815-0000").capture(60)'
    find "$root"/opt/unlens/release-* "$root/usr/lib/python3" -name '*-info' -printf '%f\n' |
        grep -E '^(numpy|opencv|onnxruntime|pypylon)'
    echo "Installed size: $(du -sm "$root/opt/unlens" | cut -f1) MB"
    ((failed)) || rm -rf "$root"
}

WATCH='
import subprocess, sys, time, urllib.request
with subprocess.Popen(["unlens", *sys.argv[1:]]) as server:
    picture, deadline = b"", time.monotonic() + 600
    while not picture and server.poll() is None and time.monotonic() < deadline:
        time.sleep(1)
        try:
            picture = urllib.request.urlopen("http://127.0.0.1:8000/api/v1/live", timeout=60).read()
        except OSError:
            pass
    server.terminate()
sys.exit(not picture.startswith(b"\xff\xd8"))
'

(($#)) || set -- bookworm trixie
emulate_arm64
for release; do try_release "$release"; done
summary
