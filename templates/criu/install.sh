#!/bin/sh
# Runs among the host's programs. Makes /criu a root with CRIU, the programs that it calls and their
# libraries, from Debian's packages. The host's root runs what is put here, so all of it is checked.
set -eu

suite=forky # the first with a CRIU that restores TCP sockets on today's kernels
oldest=4.2.1
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# A wheel carries some of the tools, and a newer keyring than the host may have.
if [ -d debian/tools ]; then
    keyring=$PWD/debian/tools/keyring.gpg
    PATH=$PWD/debian/tools:$PATH:$PWD/debian/tools/bin
fi

die() {
    echo "$1" >&2
    exit 1
}

for program in debootstrap gpgv wget xz; do
    command -v $program > /dev/null || die "The host needs $program to fetch CRIU."
done
[ -f "$keyring" ] || die "The host needs debian-archive-keyring to fetch CRIU."
mirror=${HUTCH_DEBIAN_MIRROR:-$(sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p' "$(command -v debootstrap)")}

case $(uname -m) in
    x86_64) architecture=amd64 ;;
    aarch64) architecture=arm64 ;;
    *) architecture=$(uname -m) ;;
esac

# fetch PATH SHA256 FILE
fetch() {
    wget --quiet --no-hsts -O "$3" "$mirror/$1" || die "$mirror/$1 cannot be fetched."
    echo "$2  $3" | sha256sum --check --quiet --strict
}

unpack() {
    if command -v dpkg-deb > /dev/null; then
        dpkg-deb --fsys-tarfile "$1"
    else
        ar p "$1" data.tar.xz | xz --decompress
    fi | tar --extract --directory /criu --exclude ./usr/share --exclude gconv
}

mkdir -p /criu/dev /criu/images /criu/proc /criu/run /criu/sys /criu/tmp
install -m 755 criu/hook.sh /criu/hook
for folder in bin lib lib64 sbin; do
    ln -s usr/$folder /criu/$folder
done
work=$(mktemp -d)
cd "$work"

# The host may know only some of the keys, which makes gpgv fail, so its report is read.
wget --quiet --no-hsts "$mirror/dists/$suite/InRelease" || die "$mirror has no $suite, or cannot be reached."
gpgv --keyring "$keyring" --status-fd 1 --output Release InRelease > report || true
grep -q '^\[GNUPG:\] GOODSIG ' report && ! grep -q '^\[GNUPG:\] \(BADSIG\|ERROR\) ' report &&
    grep -qx "Codename: $suite" Release || die "$mirror has no $suite that Debian has signed."

index=main/binary-$architecture/Packages.xz
fetch "dists/$suite/$index" "$(awk -v name="$index" '$3 == name && length($1) == 64 { print $1 }' Release)" Packages.xz

# Of what a package depends on, only libraries are needed.
xz --decompress --stdout Packages.xz | grep -E '^(Package|Version|(Pre-)?Depends|Filename|SHA256):' | awk '
    function want(name,    count, needed, i) {
        if (name in wanted || !(name in file)) return
        wanted[name]
        print name, version[name], file[name], sum[name]
        count = split(needs[name], needed, /[ ,:]+/)
        for (i = 1; i <= count; i++) if (needed[i] ~ /^(lib|zlib)/) want(needed[i])
    }
    $1 == "Package:" { package = $2 }
    $1 == "Version:" { version[package] = $2 }
    $1 ~ /Depends:$/ { needs[package] = needs[package] " " $0 }
    $1 == "Filename:" { file[package] = $2 }
    $1 == "SHA256:" { sum[package] = $2 }
    END { want("criu"); want("dash"); want("gzip"); want("tar") }' > packages

version=$(awk '$1 == "criu" { print $2 }' packages)
printf '%s\n' $oldest "$version" | sort --version-sort --check=quiet ||
    die "$mirror has no CRIU $oldest or later for $architecture."
while read -r _ _ path sum; do
    fetch "$path" "$sum" package.deb
    unpack package.deb
done < packages
ln -sf dash /criu/usr/bin/sh

cd /
rm -r "$work"
chroot /criu /usr/sbin/criu --version
