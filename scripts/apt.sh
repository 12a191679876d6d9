# Functions for installing Debian and Ubuntu packages, read by venv.sh and packages.sh.

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

# Prints those of the named packages that are not installed.
missing_packages() {
    for package; do
        dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || printf '%s ' "$package"
    done
}

can_be_root() {
    [ "$(id -u)" = 0 ] || { command -v sudo >/dev/null && sudo true; }
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

quiet_apt() {
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >/dev/null </dev/null
}

install_packages() {
    if can_be_root; then
        echo "Installing system packages: $*"
        quiet_apt update || true # one broken third-party source must not stop the rest
        quiet_apt install --yes --no-install-recommends "$@" && return
    fi
    echo "Some system packages are missing. As root, run: apt-get install $*" >&2
    return 1
}
