#!/bin/sh
# Installs the Debian packages that the tests drive, or names them where it may not.
set -eu

wanted="chromium fonts-dejavu-core gcc iproute2 libcap-dev libgl1 openssh-client openssh-server
shellcheck systemd xvfb"

if ! command -v dpkg-query >/dev/null; then
    echo "Some tests are skipped without the equivalents of these Debian packages: $wanted" >&2
    exit 0
fi

set --
for package in $wanted; do
    dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null |
        grep -qx installed || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

if [ "$(id -u)" = 0 ]; then
    as_root="env"
elif sudo -n true 2>/dev/null; then
    as_root="sudo"
else
    echo "The tests need system packages. Run: sudo apt-get install $*" >&2
    exit 0
fi
$as_root apt-get update -qq
$as_root DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@"
