# Functions that unpack Debian 13's packages into a folder. They leave the host's apt and dpkg alone.
# The caller defines `fail`.
# shellcheck shell=bash

# debian13_open FOLDER
# Makes a private apt in FOLDER, for which nothing is installed, on the host's own mirror.
debian13_open() {
    debian13_apt_folder=$1
    local mirror codename suite kind keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        "Release: $codename" 'Component: main' | sed -n 1p)
    [[ $mirror && -f $keyring ]] || fail "apt has no source for Debian $codename, or no $keyring"
    mkdir -p "$1"/{lists,archives}/partial "$1/none"
    : >"$1/status"
    for suite in trixie trixie-backports; do
        for kind in deb deb-src; do
            echo "$kind [signed-by=$keyring] $mirror $suite main"
        done
    done >"$1/sources.list"
    cat >"$1/apt.conf" <<END
#clear APT::Update;
#clear APT::Default-Release;
#clear Acquire::IndexTargets::deb::DEP-11;
Acquire::Languages "none";
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
Dir::Etc::SourceList "$1/sources.list";
Dir::Etc::SourceParts "$1/none";
Dir::State "$1";
Dir::State::Lists "$1/lists";
Dir::State::status "$1/status";
Dir::Cache "$1";
Dir::Cache::pkgcache "pkgcache.bin";
END
    debian13_apt update --error-on=any
}

debian13_apt() {
    apt-get -c "$debian13_apt_folder/apt.conf" -qqy "$@"
}

# debian13_unpack ROOT PACKAGE...
# With all that they depend on, from backports where it has them.
debian13_unpack() {
    local root=$1
    shift
    debian13_apt install --download-only -t trixie-backports "$@"
    debian13_extract "$root" "$debian13_apt_folder/archives"
}

# debian13_unpack_bare ROOT PACKAGE...
debian13_unpack_bare() {
    local root=$1
    shift
    (cd "$debian13_apt_folder/archives" && debian13_apt download "$@")
    debian13_extract "$root" "$debian13_apt_folder/archives"
}

# debian13_extract ROOT FOLDER
debian13_extract() {
    mkdir -p "$1"
    printf '%s\0' "$2"/*.deb | xargs -0 -P "$(nproc)" -I {} dpkg-deb -x {} "$1"
    rm "$2"/*.deb
}

# debian13_mesa_source FOLDER [MEMBER]...
# The source of the Mesa in backports, without Debian's patches: all of it, or these folders.
debian13_mesa_source() {
    local folder=$1
    shift
    (cd "$debian13_apt_folder" && debian13_apt source --tar-only --download-only mesa/trixie-backports)
    mkdir -p "$folder"
    tar -xf "$debian13_apt_folder"/mesa_*.orig.tar.?z -C "$folder" --no-same-owner \
        --strip-components=1 --wildcards --no-wildcards-match-slash "${@/#/*/}"
}
