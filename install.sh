#!/bin/bash
# Installs unlens as a service on 64-bit Raspberry Pi OS. Safe to run again.
set -euo pipefail

readonly PREFIX=/opt/unlens
readonly CURRENT=$PREFIX/current
readonly FILES=$CURRENT/share/unlens/systemd
readonly STATE=/var/lib/unlens
readonly UNITS=/etc/systemd/system
readonly UDEV_RULE=/etc/udev/rules.d/69-unlens-basler.rules
readonly AVAHI_SERVICE=/etc/avahi/services/unlens.service
readonly SSHD_SETTINGS=/etc/ssh/sshd_config.d/unlens.conf
readonly HOTSPOT=/etc/NetworkManager/system-connections/unlens-hotspot.nmconnection
readonly BOOT=/boot/firmware
readonly BAD_RELEASE=3  # an exit status that tells a card not to try again

usage() {
    cat <<'END'
Usage: sudo ./install.sh [OPTION]... [SOURCE]      (once installed: sudo unlens-install ...)

Installs or upgrades unlens from SOURCE: a checkout, a wheel, or a URL that pip understands.
SOURCE defaults to the checkout that holds this script. With neither, only options change.
Earlier choices, pictures, calibrations and passwords are kept.

  --name NAME               Rename this Pi, so that it answers at http://NAME.local
  --basler                  Add Basler's library (automatic if a Basler camera is plugged in)
  --push                    Switch SSH on, so that paired computers can push models
  --screen, --no-screen     Show the booth page on the Pi's HDMI screen
  --hotspot, --no-hotspot   Open a Wi-Fi network wherever the Pi finds none that it knows
  --hotspot-password TEXT   That network's password (default: a random one)
  --new-code                Print a new setup code, to replace a forgotten password
  --code-file FILE          Take that code from FILE
  --uninstall               Remove unlens, but keep pictures, calibrations and settings
  --purge                   Remove unlens and all that it stored
END
}

say() { printf '==> %s\n' "$*"; }
fail() { printf 'Error: %s\n' "$1" >&2; exit "${2:-1}"; }
wrong_usage() { fail "$1 See --help." 2; }
booted() { [[ -d /run/systemd/system ]]; }  # not so while an image is being built

parse_options() {
    source='' name='' basler='' push='' screen='' hotspot='' hotspot_password=''
    new_code='' code_file='' remove=''
    while (($#)); do
        case $1 in
            --name | --hotspot-password | --code-file)
                [[ -n ${2:-} ]] || wrong_usage "$1 needs a value." ;;&
            --name) name=${2,,}; name=${name%.local}; shift ;;
            --hotspot-password) hotspot=yes hotspot_password=$2; shift ;;
            --code-file) new_code=yes code_file=$2; shift ;;
            --*=*) set -- "$1" "${1%%=*}" "${1#*=}" "${@:2}" ;;
            --basler) basler=yes ;;
            --push) push=yes ;;
            --screen) screen=yes ;;
            --no-screen) screen=no ;;
            --hotspot) hotspot=yes ;;
            --no-hotspot) hotspot=no ;;
            --new-code) new_code=yes ;;
            --uninstall | --purge) remove=$1 ;;
            -h | --help) usage; exit ;;
            -*) wrong_usage "There is no option $1." ;;
            *) [[ -z $source ]] || wrong_usage "Name only one source."; source=$1 ;;
        esac
        shift
    done
    [[ -z $name || $name =~ ^[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?$ ]] ||
        wrong_usage "A name has up to 32 letters, digits and inner dashes."
    [[ -z $hotspot_password || $hotspot_password =~ ^[\ -~]{8,63}$ ]] ||
        wrong_usage "A Wi-Fi password has 8 to 63 ASCII characters."
    [[ -z $code_file || -s $code_file ]] || fail "$code_file holds no setup code."
}

# A bare word must never reach pip, which would look it up as somebody else's package.
find_source() {
    local here
    here=$(dirname "$(realpath "$0")")
    if [[ $source == *://* ]]; then
        return
    elif [[ -f $source/pyproject.toml && -n $source || -f $source ]]; then
        source=$(realpath "$source")
    elif [[ -n $source ]]; then
        fail "$source is not a checkout, a wheel or a URL."
    elif [[ -f $here/pyproject.toml ]]; then
        source=$here
    elif [[ ! -e $CURRENT ]]; then
        wrong_usage "Name the checkout, wheel or URL to install from."
    fi
}

check_system() {
    command -v apt-get >/dev/null || fail "This needs Raspberry Pi OS or Debian."
    [[ $(dpkg --print-architecture) == *64 ]] ||
        fail "This system is 32-bit. Flash Raspberry Pi OS Lite (64-bit)."
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "This needs the Python of Bookworm or Trixie. Flash the current Raspberry Pi OS."
}

is_installed() { [[ $(dpkg-query -Wf '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

install_system_packages() {
    local wanted=(python3-venv python3-numpy avahi-daemon) missing=() package
    if [[ -e /etc/rpi-issue ]] || apt-cache show python3-picamera2 &>/dev/null; then
        wanted+=(python3-picamera2)
    else
        say "This is not Raspberry Pi OS, so there is no picamera2. Basler cameras will work."
    fi
    [[ $source != git+* ]] || wanted+=(git)
    [[ -z $push ]] || wanted+=(openssh-server)
    [[ $screen != yes ]] || wanted+=(sway seatd chromium fonts-dejavu-core)
    [[ $hotspot != yes ]] || wanted+=(network-manager wpasupplicant dnsmasq-base)
    for package in "${wanted[@]}"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    export DEBIAN_FRONTEND=noninteractive
    dpkg --configure --pending || true  # finishes what a power cut interrupted
    apt-get update -q
    apt-get install -qy --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# picamera2 is built against the system's NumPy, so pip must not bring another.
pip_install() {
    local environment=$1
    /usr/bin/python3 -Ic 'import numpy; print(f"numpy=={numpy.__version__}")' \
        >"$environment/constraints.txt"
    TMPDIR=/var/tmp "$environment/bin/python" -m pip install --no-cache-dir --prefer-binary \
        --disable-pip-version-check --constraint "$environment/constraints.txt" "${@:2}"
}

has_basler() { compgen -G "$1/lib/python*/site-packages/pypylon" >/dev/null; }

# Builds beside the running release, which a failure therefore leaves as it was.
build_release() {
    release=$previous
    if has_basler "$CURRENT" || grep -qsx 2676 /sys/bus/usb/devices/*/idVendor; then
        basler=yes
    fi
    if [[ -n $source ]]; then
        say "Installing unlens from $source"
        release=$(mktemp -d "$PREFIX/release-XXXXXX")
        chmod 755 "$release"
        /usr/bin/python3 -m venv --system-site-packages "$release"
        # Bookworm's pip would download whole wheels just to learn that they need a newer NumPy.
        pip_install "$release" --quiet --upgrade pip || true
        pip_install "$release" "$source" || fail "pip failed, and nothing was changed."
        "$release/bin/python" -Ic 'import unlens_device.cli, cv2, onnxruntime' ||
            fail "The new release does not load, and nothing was changed." $BAD_RELEASE
    fi
    if [[ -n $basler ]] && ! has_basler "$release"; then
        pip_install "$release" 'pypylon>=26.10'
    fi
}

create_user() {
    groupadd --force --system video
    groupadd --force --system plugdev
    id unlens &>/dev/null ||
        useradd --system --user-group --home-dir "$STATE" --shell /usr/sbin/nologin unlens
    install -d -o unlens -g unlens -m 750 "$STATE"
}

activate() {
    sync "$1" --file-system
    ln -sfn "$1" "$CURRENT.new"
    mv -T "$CURRENT.new" "$CURRENT"
    ln -sfn "$CURRENT/bin/unlens" /usr/local/bin/unlens
    install -D -m 755 "$CURRENT/share/unlens/install.sh" /usr/local/sbin/unlens-install
    install -m 644 -t "$UNITS" "$FILES"/unlens{,-screen,-hotspot}.service "$FILES"/*.timer
    install -D -m 644 "$FILES/basler.rules" "$UDEV_RULE"
    install -D -m 644 "$FILES/avahi.xml" "$AVAHI_SERVICE"
    systemctl --quiet enable unlens.service
    if booted; then
        systemctl daemon-reload
        { udevadm control --reload && udevadm trigger --action=add -a idVendor=2676; } 2>/dev/null ||
            true  # a container has no udev
    fi
}

rename_host() {
    [[ -n $name ]] || return 0
    echo "$name" >/etc/hostname
    touch /etc/hosts
    sed -i '/^127\.0\.1\.1\s/d' /etc/hosts
    printf '127.0.1.1\t%s\n' "$name" >>/etc/hosts
    if booted; then
        hostname "$name"
        systemctl try-restart avahi-daemon.service
    fi
}

write_setup_code() {
    [[ -n $new_code ]] || return 0
    local code make='from unlens_device.setup_code import new_setup_code; print(new_setup_code())'
    if [[ -n $code_file ]]; then code=$(<"$code_file"); else code=$("$CURRENT/bin/python" -Ic "$make"); fi
    (umask 077 && runuser -u unlens -- tee "$STATE/setup-code" <<<"$code" >/dev/null)
}

start_service() {
    booted || return 0
    say "Starting the service"
    if systemctl restart unlens.service; then
        systemctl try-restart --no-block unlens-screen.service
        return
    fi
    journalctl --unit unlens.service --lines 20 --no-pager >&2
    [[ -n $previous && $previous != "$release" ]] || fail "The service did not start."
    activate "$previous"
    systemctl restart unlens.service
    fail "The new release did not start, so the previous one runs again." $BAD_RELEASE
}

switch_unit() {
    local unit=$1 choice=$2
    case $choice in
        yes) systemctl --quiet enable "$unit"; ! booted || systemctl restart --no-block "$unit" ;;
        no) systemctl --quiet disable "$unit"; ! booted || systemctl stop "$unit" ;;
    esac
}

# The routing rule keeps visitors off any network that the Pi's cable is plugged into.
configure_hotspot() {
    if [[ $hotspot == yes && ( -n $hotspot_password || ! -e $HOTSPOT ) ]]; then
        : "${hotspot_password:=$(/usr/bin/python3 -Ic 'import secrets; print(secrets.token_hex(5))')}"
        local profile
        profile=$(nmcli --offline connection add type wifi con-name unlens-hotspot ifname wlan0 \
            autoconnect no ssid "$(</etc/hostname)" wifi.mode ap wifi.band bg \
            wifi-sec.key-mgmt wpa-psk wifi-sec.proto rsn wifi-sec.pairwise ccmp \
            wifi-sec.pmf disable wifi-sec.psk "$hotspot_password" \
            ipv4.method shared ipv4.addresses 10.42.0.1/24 ipv6.method disabled \
            ipv4.routing-rules 'priority 100 from 0.0.0.0/0 iif wlan0 type prohibit')
        install -D -m 600 /dev/null "$HOTSPOT"
        echo "$profile" >"$HOTSPOT"
    elif [[ $hotspot == no ]]; then
        rm -f "$HOTSPOT"
    fi
    switch_unit unlens-hotspot.timer "$hotspot"
    [[ -z $hotspot ]] || ! booted || nmcli connection reload 2>/dev/null || true
}

# sshd runs even a forced command through the account's shell, so it gets one once it is fenced in.
allow_pushes() {
    install -D -m 644 "$FILES/sshd.conf" "$SSHD_SETTINGS"
    if [[ -n $push ]]; then
        ! booted || ssh-keygen -A  # an image must not hand the same keys to every Pi
        switch_unit ssh.service yes
    elif booted && is_installed openssh-server; then
        systemctl try-reload-or-restart ssh.service
    fi
    [[ $(getent passwd unlens) == *:/bin/sh ]] || usermod --shell /bin/sh unlens
}

remove_unused_releases() {
    local folder
    for folder in "$PREFIX"/release-*; do
        [[ $folder -ef $CURRENT ]] || rm -rf "$folder"
    done
}

report() {
    local code
    # Tells `unlens card` that this card needs no first install.
    [[ ! -f $BOOT/cmdline.txt ]] || { mkdir -p "$BOOT/unlens"; touch "$BOOT/unlens/installed"; }
    printf '\nunlens is installed%s.\n' "$(booted || echo ', and starts at the next boot')"
    echo "  Open:        http://$(</etc/hostname).local"
    if code=$(runuser -u unlens -- cat "$STATE/setup-code" 2>/dev/null); then
        echo "  Setup code:  $code"
    fi
    if [[ -n $hotspot_password && $hotspot == yes ]]; then
        echo "  Hotspot:     $(</etc/hostname), password $hotspot_password, then http://10.42.0.1"
    fi
    echo "  In trouble:  unlens doctor"
}

uninstall() {
    local unit
    for unit in "$UNITS"/unlens{,-screen,-hotspot,-first-boot}.service "$UNITS"/unlens-hotspot.timer; do
        [[ ! -e $unit ]] || switch_unit "${unit##*/}" no
        rm -f "$unit"
    done
    rm -rf "$PREFIX" /var/cache/unlens "$BOOT/unlens"
    ! id unlens &>/dev/null || usermod --shell /usr/sbin/nologin unlens
    rm -f "$SSHD_SETTINGS"
    rm -f "$UDEV_RULE" "$AVAHI_SERVICE" "$HOTSPOT" /usr/local/bin/unlens /usr/local/sbin/unlens-install
    if booted; then
        systemctl daemon-reload
        nmcli connection reload 2>/dev/null || true
    fi
    if [[ $remove == --purge ]]; then
        rm -rf "$STATE" /etc/default/unlens
        ! id unlens &>/dev/null || userdel unlens
        say "unlens and all that it stored are removed."
    else
        say "unlens is removed. Pictures, calibrations and settings remain in $STATE."
    fi
}

main() {
    export LC_ALL=C.UTF-8 ORT_DISABLE_TELEMETRY=1 PATH=$PATH:/usr/sbin:/sbin
    umask 022
    parse_options "$@"
    [[ -n $remove ]] || { find_source; check_system; }
    ((EUID == 0)) || fail "This changes the system. Run it again with sudo."
    exec {lock}>/run/unlens-install.lock
    flock --nonblock "$lock" || fail "Another installation is running."
    if [[ -n $remove ]]; then
        uninstall
        return
    fi
    install_system_packages
    mkdir -p "$PREFIX"
    previous=$(realpath -qe "$CURRENT" || true)
    trap remove_unused_releases EXIT
    build_release
    create_user
    activate "$release"
    rename_host
    write_setup_code
    start_service
    switch_unit unlens-screen.service "$screen"
    configure_hotspot
    allow_pushes
    report
}

main "$@"
