#!/bin/bash
# `unlens card` puts this on the boot partition, and names it in cmdline.txt.
set -euo pipefail
cd "$(dirname "$0")"
readonly UNIT=unlens-first-boot.service

# Runs from the kernel's command line, too early for the network. Leaves a unit to do the work.
schedule() {
    local stays_up=''
    # Raspberry Pi Imager's own first run ends in a reboot. Without it, this boot goes on.
    ! grep -q 'systemd.run_success_action=none' ../cmdline.txt || stays_up=yes
    install -m 644 "$UNIT" /etc/systemd/system/
    systemctl enable "$UNIT"
    sync
    sed -Ei 's/ systemd\.(run|run_(success|failure)_action|unit)=[^ ]*//g
             s/ systemd\.wants=kernel-command-line\.service//' ../cmdline.txt
    sync
    [[ -z $stays_up ]] || systemctl start --no-block "$UNIT"
}

# The log stays on the card, where any computer can read it.
install_unlens() {
    local options
    mapfile -t options <options
    bash install.sh "${options[@]}" 2>&1 | tee install.log
    rm -f options setup-code ./*.whl
    systemctl disable "$UNIT"
    rm "/etc/systemd/system/$UNIT"
    sync
}

if [[ ${1:-} == install ]]; then install_unlens; else schedule; fi
