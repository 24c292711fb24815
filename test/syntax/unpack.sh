#!/usr/bin/env bash
# Usage: unpack.sh DIRECTORY
# Unpacks the Debian packages whose config files and readers these tests use. Installing them would start servers.
set -euo pipefail

packages=(amavisd-new backuppc dokuwiki etckeeper gitweb golang-github-containers-common haproxy influxdb nginx-common php8.2-fpm)
packages+=(postfixadmin prosody roundcube-core smartmontools sysstat wordpress)
packages+=(libtypesafe-config-java lua5.4 postgresql-15 postgresql-client-15 python3-pkg-resources supervisor)

mkdir -p "$1"
cd "$1"
apt-get download --quiet "${packages[@]}"
for archive in *.deb; do
  dpkg-deb --extract "$archive" .
  rm "$archive"
done
