#!/bin/sh
set -eu

cat > /etc/dpkg/dpkg.cfg.d/hutch-gnome <<END
path-exclude=/usr/share/help/*
path-exclude=/usr/share/gvfs/remote-volume-monitors/*
path-exclude=/usr/share/dbus-1/services/org.gnome.Shell.Screencast.service
END

install -D -m 644 gnome/left-out package/DEBIAN/control
dpkg-deb --build package left-out.deb
dpkg --install left-out.deb

apt-get update
apt-get install -y --no-install-recommends \
    dbus-daemon fonts-cantarell fonts-dejavu-core fonts-noto-cjk fonts-noto-color-emoji \
    gnome-settings-daemon-common gnome-shell gnome-shell-extension-dashtodock gnome-terminal \
    gnome-text-editor libglib2.0-bin librsvg2-common nautilus patchelf \
    tigervnc-standalone-server tigervnc-tools
apt-get clean

# Files does without the indexer, but not without its settings.
apt-get download tracker-extract
dpkg-deb --fsys-tarfile tracker-extract_*.deb | tar -C / -x ./usr/share/glib-2.0/schemas

cp -R gnome/root/. /
chmod 755 /usr/local/libexec/hutch/*
mkdir -p ~/.config/gtk-3.0
echo 'file:///workspace Workspace' > ~/.config/gtk-3.0/bookmarks
glib-compile-schemas --strict /usr/share/glib-2.0/schemas

# Started by root, Files sleeps for seven seconds so that its warning is read. This turns its one
# call of sleep() into a call that does nothing.
echo 'sleep abs' > renamed
patchelf --rename-dynamic-symbols renamed /usr/bin/nautilus
