#!/usr/bin/env bash
# Usage: tools.sh NAME...
# Installs what the tests need, each in $KEYFERRY_TOOLS/NAME, unless it is there already. Most come from conda-forge.
set -euo pipefail

tools=${KEYFERRY_TOOLS:?set KEYFERRY_TOOLS to a directory for the programs}

from_conda() {
  if ! command -v micromamba >/dev/null; then
    echo "tools.sh: $name comes from conda-forge; install micromamba and run this again" >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$tools/$name" --override-channels --channel conda-forge "$@"
}

# from_module MODULE DIRECTORY takes an operator's CRDs from its source, without building it.
from_module() {
  go -C / mod download "$1@v$version"
  mkdir -p "$tools/$name"
  install -m 644 "$(go env GOMODCACHE)/$1@v$version/$2"/*.yaml "$tools/$name"
}

# from_debian PACKAGE PATH only unpacks a package, since installing it would start a server.
from_debian() {
  mkdir -p "$tools/$name/bin"
  cd "$tools/$name"
  if ! command -v "$name"; then
    apt-get download --quiet "$1"
    dpkg-deb --extract "$1"_*.deb .
  fi
  ln -s "$(command -v "$name" || echo "$PWD/$2")" bin/
}

for name; do
  [[ -e $tools/$name/.complete ]] && continue
  echo "installing $name"
  version=${name##*-}
  rm -rf "${tools:?}/$name"
  case $name in
    kubernetes-[0-9]*) from_conda etcd kubernetes-{server,client,node}"=$version" ;;
    apiserver-*) from_conda "kubernetes-server=$version" ;;
    gcloud-*) from_conda "google-cloud-sdk=$version" ;;
    crds-cert-manager-*) from_module github.com/cert-manager/cert-manager deploy/crds ;;
    crds-prometheus-operator-*) from_module github.com/prometheus-operator/prometheus-operator example/prometheus-operator-crd ;;
    promtool) (from_debian prometheus usr/bin/promtool) ;; # conda-forge's Prometheus lacks it
    pgbouncer) (from_debian pgbouncer usr/sbin/pgbouncer) ;;
    *) from_conda "${name%-*}=$version" ;;
  esac
  touch "$tools/$name/.complete"
done >&2
