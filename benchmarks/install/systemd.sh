#!/bin/bash
# Boots a card made by `unlens card` under real systemd, in a container with no network, and takes
# the installation through its life. Bookworm boots as Raspberry Pi Imager's firstrun.sh leaves it,
# with the real picamera2 over the libcamera stand-in. Trixie boots without either.
# Usage: sudo benchmarks/install/systemd.sh [bookworm] [trixie]
# shellcheck source=roots.sh
. "$(dirname "${BASH_SOURCE[0]}")/roots.sh"

ARCH=$(dpkg --print-architecture)
PACKAGES=(python3-venv python3-numpy avahi-daemon sway seatd chromium fonts-dejavu-core
    network-manager wpasupplicant dnsmasq-base avahi-utils curl iproute2 grim openssh-server)
CMDLINE='console=tty1 root=PARTUUID=8acef004-02 rootwait'
ADDRESS=10.42.0.1
UNLENS=${PYTHON%/*}/unlens
container=''

# Fetches beforehand all that the installer will ask for.
stock() {
    local stocked=$ROOTS/$1-$ARCH-stocked
    if [[ ! -d $stocked ]]; then
        bootstrap "$1" "$ARCH"
        copy_root "$ROOTS/$1-$ARCH" "$stocked.partial"
        mv "$stocked.partial" "$stocked"
    fi
    online "$stocked" sh -ec "apt-get update
        apt-get install -y --no-install-recommends --no-upgrade ${PACKAGES[*]}" >/dev/null
    rm -f "$stocked"/srv/wheels/unlens-*  # or pip would fetch an earlier run's dependencies
    # shellcheck disable=SC2016
    online "$stocked" --bind-ro="$wheel:/mnt/${wheel##*/}" sh -ec 'python3 -m venv /tmp/pip
        /tmp/pip/bin/pip download -q --dest /srv/wheels /mnt/*.whl \
            "numpy==$(python3 -c "import numpy; print(numpy.__version__)")"'
    copy_root "$stocked" "$root"
    rm "$root/usr/sbin/policy-rc.d"
    printf '[global]\nno-index = true\nfind-links = /srv/wheels\n' >"$root/etc/pip.conf"
    # As on Raspberry Pi OS, SSH is installed but off.
    systemctl --quiet --root="$root" disable ssh.service
    rm "$root"/etc/ssh/ssh_host_*
    echo raspberrypi >"$root/etc/hostname"
    # The container has no screen.
    install -D -m 644 /dev/stdin "$root/etc/systemd/system/unlens-screen.service.d/headless.conf" \
        <<<$'[Service]\nEnvironment=WLR_BACKENDS=headless WLR_RENDERER=pixman'
}

flash() {
    mkdir -p "$card"
    touch "$card"/{config.txt,initramfs8}
    if [[ $1 == bookworm ]]; then
        echo "$CMDLINE systemd.run=/boot/firmware/firstrun.sh systemd.run_success_action=reboot" \
            systemd.unit=kernel-command-line.target >"$card/cmdline.txt"
        install -m 755 /dev/stdin "$card/firstrun.sh" \
            <<<$'#!/bin/sh\nrm "$0"; sed -i "s| systemd.run.*||" /boot/firmware/cmdline.txt'
    else
        echo "$CMDLINE" >"$card/cmdline.txt"
    fi
}

# As on a Pi, each boot takes its options from cmdline.txt. Status 133 asks for another boot.
power_on() {
    local packages
    packages=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    # shellcheck disable=SC2046
    (while "${NSPAWN[@]}" --directory="$root" --private-network --bind-ro="$packages:/srv/picamera2" \
        --boot $(grep -o 'systemd\.[^ ]*' "$card/cmdline.txt"); (($? == 133)); do :; done) \
        </dev/null >"$root.log" 2>&1 &
    container=$!
}

init_pid() { pgrep -x systemd -P "$(pgrep -P "$container")"; }
inside() { nsenter --target "$(init_pid)" --all env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "$@"; }
property() { inside systemctl show --value --property "$1" "${2:-unlens}"; }
is() { [[ $(property "$1" "${3:-unlens}") == "$2" ]]; }

power_off() {
    [[ -n $container ]] || return 0
    kill -s RTMIN+4 "$(init_pid)" || true
    wait "$container" || true
    container=''
}

fetch() { inside curl -fsSk -m 10 -b /root/cookies -c /root/cookies -e "https://$ADDRESS/" "https://$ADDRESS$1" "${@:2}"; }

claim_with() {
    local token
    token=$(fetch /welcome | grep -oP 'name="csrf_token" value="\K[^"]+')
    fetch /welcome -d "csrf_token=$token" -d "code=$1" -d password=long-enough
    fetch /api/v1/status
}

# A card's installation has ended when it has put its options away.
card_done() { [[ -e $card/unlens/installed && ! -e $card/unlens/options ]] && is ActiveState active; }

try_first_boot() {
    local code
    code=$("$UNLENS" card "$card" --source "$wheel" --name booth --screen --hotspot |
        grep -oP 'setup code \K\S+')
    power_on
    check "the card installs itself" within 900 card_done
    check "cmdline.txt is as it was" says "^$CMDLINE\$" cat "$card/cmdline.txt"
    inside ip address add $ADDRESS/32 dev lo
    inside sh -c 'ip link add lan up type veth peer name far; ip link set far up'
    check "Avahi announces booth.local" within 60 says 'booth\.local' inside avahi-browse -rtp _unlens._tcp
    check "plain HTTP leads to HTTPS" says 'https://booth.local/' \
        inside curl -sw '%{redirect_url}' -H 'Host: booth.local' "http://$ADDRESS/"
    check "the card's code makes the owner" claim_with "$code"
    check "NetworkManager accepts the hotspot" \
        says '^ap$' inside nmcli -g 802-11-wireless.mode connection show unlens-hotspot
    check "the screen shows the booth page" within 120 screen_shows_page
    inside systemctl stop unlens-screen
    inside systemd-analyze security unlens | tail -n 1
}

# Light words on a dark page, which reaches the far corner.
screen_shows_page() {
    inside env XDG_RUNTIME_DIR=/run/unlens-screen WAYLAND_DISPLAY=wayland-1 grim - >"$root.png"
    "$PYTHON" -c 'import sys, cv2; page = cv2.imread(sys.argv[1])
sys.exit(not (page[-9:, -9:].any() and page.mean() < 100 and page.max() > 200))' "$root.png"
}

camera_is() { fetch /api/v1/status | grep -Eq "$1"; }

try_pi_camera() {
    cp -r "$REPOSITORY/tests/hardware/standin" "$root/srv/"
    printf '/srv/standin\n/srv/picamera2\n' >"$root/usr/lib/python3/dist-packages/standin.pth"
    (cd "$REPOSITORY" && "$PYTHON" -c 'import pathlib, sys; from tests.hardware.benches import PiBench
PiBench(pathlib.Path(sys.argv[1])).connect("imx477")' "$root/var/lib/unlens/bench")
    inside chown -R unlens /var/lib/unlens/bench
    echo LIBCAMERA_STANDIN=/var/lib/unlens/bench >"$root/etc/default/unlens"
    inside systemctl restart unlens
    check "picamera2 streams inside the hardened unit" within 60 camera_is '"camera": ?"pi".*"histogram": ?\['
    check "a second server says how to stop the service" says 'sudo systemctl stop unlens' \
        inside LIBCAMERA_STANDIN=/var/lib/unlens/bench timeout 60 unlens serve --camera pi
}

# This checkout's unlens, as a new user on the container's network.
from_host() {
    nsenter --target "$(init_pid)" --net env -i HOME="$root/root/host" "$@"
}

pair() {
    local page token code
    page=$(fetch /models)
    token=$(grep -oP 'name="csrf-token" content="\K[^"]+' <<<"$page")
    code=$(fetch /api/v1/pairing -X POST -H "X-CSRFToken: $token" | grep -oP '"code": ?"\K[^"]+')
    from_host "$UNLENS" pair $ADDRESS --code "$code" --fingerprint "$(grep -oP 'SHA256:[^<]+' <<<"$page")"
}

try_push() {
    local ssh=(ssh -F none -i "$root/root/host/.config/unlens/push-key" -o BatchMode=yes
        -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null "unlens@$ADDRESS")
    echo 'UNLENS_OPTIONS="--camera sim"' >"$root/etc/default/unlens"
    check "SSH is off" is ActiveState inactive ssh
    check "--push switches it on" inside unlens-install --push
    check "SSH answers" within 60 is ActiveState active ssh
    check "a code from the Models page pairs" pair
    check "a model is pushed" says 'Running any-psf' from_host "$UNLENS" push any-psf $ADDRESS
    check "it makes the live picture" camera_is '"model": ?"any-psf"'
    check "the calibration is pulled" from_host "$UNLENS" pull $ADDRESS -o "$root/root/host/pulled"
    check "it is rolled back" says 'without an installed' from_host "$UNLENS" rollback $ADDRESS
    check "the key runs no command" says 'can only manage' from_host "${ssh[@]}" id <<<''
}

try_watchdog() {
    local pid began
    pid=$(property MainPID)
    sleep 40
    check "a healthy process outlives the watchdog's 30 s" is MainPID "$pid"
    inside sh -c "kill -STOP $pid"
    began=$SECONDS
    check "the watchdog restarts a frozen process" within 120 restarted
    echo "Frozen process answering again after: $((SECONDS - began)) s"
    check "the doctor tells of it" says 'restarted once' inside runuser -u nobody -- unlens doctor
}

restarted() { is NRestarts 1 && is ActiveState active && fetch /api/v1/status; }
release() { readlink "$root/opt/unlens/current"; }
one_release() { [[ $(echo "$root"/opt/unlens/release-*) == "$root$1" ]] && fetch /api/v1/status; }

try_upgrades() {
    local before
    cp "$wheel" "$root/root/"
    before=$(release)
    check "upgrades" inside unlens-install "/root/${wheel##*/}"
    check "the new release runs alone, and the owner is still signed in" one_release "$(release)"
    check "the release changed" test "$before" != "$(release)"

    mkdir "$root/root/broken"
    "$PYTHON" - "$wheel" "$root/root/broken/${wheel##*/}" <<'END'
import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as sound, zipfile.ZipFile(sys.argv[2], "w") as broken:
    for name in sound.namelist():
        broken.writestr(name, "def main(): 1 / 0" if name == "unlens/cli.py" else sound.read(name))
END
    before=$(release)
    check "a release that does not start is rolled back" \
        says 'previous one runs again' inside unlens-install "/root/broken/${wheel##*/}"
    check "the previous release answers" one_release "$before"
    echo junk >"$root/root/broken/${wheel##*/}"
    check "a damaged wheel changes nothing" \
        says 'nothing was changed' inside unlens-install "/root/broken/${wheel##*/}"
    check "the same release answers" one_release "$before"
}

try_forgotten_password() {
    local code
    power_off
    code=$("$UNLENS" card "$card" --source "$wheel" --new-code --no-screen --no-hotspot |
        grep -oP 'setup code \K\S+')
    power_on
    check "a card in use takes new options" within 900 card_done
    inside ip address add $ADDRESS/32 dev lo
    rm "$root/root/cookies"
    check "a new code replaces the password" claim_with "$code"
    check "the screen is off" is UnitFileState disabled unlens-screen
}

leftovers() { inside find /etc /opt /usr/local /boot /var/cache -name '*unlens*' -not -name '*.d' | grep -vx /etc/default/unlens; }

try_removal() {
    inside cp /usr/local/sbin/unlens-install /root/install.sh
    check "uninstalls" inside unlens-install --uninstall
    check "the service is gone" is LoadState not-found
    check "nothing is left but the data" test -z "$(leftovers)" -a -s "$root/var/lib/unlens/secrets.json"
    check "purges" inside /root/install.sh --purge
    check "the data and the user are gone" inside sh -c '! id unlens && ! test -e /var/lib/unlens'
}

main() {
    (($#)) || set -- bookworm trixie
    mkdir -p "$ROOTS"
    trap power_off EXIT
    rm -rf "$ROOTS/wheel"
    "$PYTHON" -m pip wheel --quiet --no-deps --wheel-dir "$ROOTS/wheel" "$REPOSITORY"
    wheel=$(echo "$ROOTS"/wheel/*.whl)
    for suite; do
        root=$ROOTS/$suite-$ARCH-trial card=$ROOTS/$suite-$ARCH-trial/boot/firmware
        echo "== $suite, $ARCH (its screen: $root.png)"
        stock "$suite"
        flash "$suite"
        try_first_boot
        [[ $suite != bookworm ]] || try_pi_camera
        try_watchdog
        try_upgrades
        try_push
        try_forgotten_password
        try_removal
        power_off
        ((failed)) || rm -rf "$root"
    done
    summary
}

[[ ${BASH_SOURCE[0]} != "$0" ]] || main "$@"
