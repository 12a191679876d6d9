#!/bin/sh
# Installs the system packages that are missing: `packages.sh run` or `packages.sh test`.
# Where it cannot, it names them. Running goes on regardless, since Kompute is optional and Vulkan
# may have come from elsewhere.
set -eu
. scripts/apt.sh
needs=$1

if ! has_apt; then
    echo "This is not Debian or Ubuntu, so see to these yourself: a Vulkan loader and driver" \
        "(MoltenVK on macOS); adb for phones, and ssh; for Kompute, cmake, a C++ compiler and the" \
        "Vulkan, fmt and Python headers." >&2
    [ "$needs" = run ] || echo "The tests also need lavapipe, the Vulkan validation layer, gcc" \
        "with its sanitizers, an OpenSSH server, and chromium." >&2
    exit
fi

wanted="libvulkan1 mesa-vulkan-drivers adb openssh-client cmake g++ libfmt-dev libvulkan-dev"
wanted="$wanted $(.venv/bin/python -c 'import os, sys, sysconfig
if not os.path.exists(sysconfig.get_path("include") + "/Python.h"):
    print("python%d.%d-dev" % sys.version_info[:2])')"
is_ubuntu() { grep -Eqs '^ID(_LIKE)?=.*ubuntu' /etc/os-release; }
if [ "$needs" = test ]; then
    wanted="$wanted vulkan-validationlayers openssh-server"
    # Ubuntu's is a snap, which needs a daemon; browser.sh gets Playwright's there.
    is_ubuntu || wanted="$wanted chromium"
fi

missing=$(missing_packages $wanted)
[ -n "$missing" ] || exit 0

# The tests start their own sshd on loopback. Installing it must not open the machine to logins.
case " $missing" in *" openssh-server "*) new_sshd=true ;; *) new_sshd=false ;; esac
if $new_sshd && can_be_root; then
    as_root mkdir -p /etc/ssh
    as_root touch /etc/ssh/sshd_not_to_be_run
    echo "The ssh service stays off: it is disabled, and /etc/ssh/sshd_not_to_be_run blocks it."
fi

if ! install_packages $missing; then
    [ "$needs" = run ]
    exit
fi
rm -f build/kp-failed # what kept Kompute from building may be there now

if $new_sshd; then
    # Each fails harmlessly on a system with the other init.
    as_root systemctl disable ssh.service ssh.socket >/dev/null 2>&1 || true
    as_root update-rc.d ssh disable >/dev/null 2>&1 || true
fi
