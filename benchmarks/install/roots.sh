# shellcheck shell=bash
# Debian roots that stand in for Raspberry Pi OS. Needs root, debootstrap and systemd-container.
set -euo pipefail

REPOSITORY=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
ROOTS=${UNLENS_ROOTS:-/var/tmp/unlens-roots}  # bare roots are kept here between runs
PYTHON=${PYTHON:-$REPOSITORY/.venv/bin/python}
NSPAWN=(systemd-nspawn --quiet --register=no --keep-unit --console=pipe --link-journal=no)
CERTIFICATES=/etc/ssl/certs/ca-certificates.crt
passed=0 failed=0

# Makes $ROOTS/RELEASE-ARCH unless it is there.
bootstrap() {
    local root=$ROOTS/$1-$2 mirror
    [[ ! -d $root ]] || return 0
    echo "Bootstrapping $root"
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' | grep '/debian/$' | sed -n 1p)
    rm -rf "$root.partial"
    mkdir -p "$ROOTS"
    debootstrap --arch="$2" --variant=minbase \
        --include=systemd,systemd-sysv,dbus,udev,ca-certificates,python3 \
        "$1" "$root.partial" "$mirror" >"$root.log" 2>&1
    mv "$root.partial" "$root"
}

copy_root() {
    rm -rf "$2"
    cp -a "$1" "$2"
}

# Runs a command in ROOT, which is not booted, on this machine's network. No daemon may start.
online() {
    local root=$1
    install -m 755 <(printf '#!/bin/sh\nexit 101\n') "$root/usr/sbin/policy-rc.d"
    cp /etc/hosts "$root/etc/hosts"
    cp "$CERTIFICATES" "$root/etc/host-certificates.crt"
    "${NSPAWN[@]}" --directory="$root" --resolv-conf=replace-host \
        --setenv=PIP_CERT=/etc/host-certificates.crt --setenv=DEBIAN_FRONTEND=noninteractive \
        "${@:2}" </dev/null
}

# check WHAT COMMAND...: counts the result, and shows the output of a failure.
check() {
    local output
    if output=$("${@:2}" 2>&1); then
        echo "ok      $1"
        passed=$((passed + 1))
    else
        printf 'FAILED  %s\n%s\n' "$1" "$(tail -n 30 <<<"$output")"
        failed=$((failed + 1))
    fi
}

# says PATTERN COMMAND...: whatever its exit status.
says() {
    local output
    output=$("${@:2}" 2>&1) || true
    echo "$output"
    grep -Eq -- "$1" <<<"$output"
}

# within SECONDS COMMAND...
within() {
    local deadline=$((SECONDS + $1))
    until "${@:2}" &>/dev/null; do
        ((SECONDS < deadline)) || { "${@:2}"; return; }
        sleep 0.5
    done
}

summary() {
    echo "$passed passed, $failed failed"
    ((failed == 0))
}
