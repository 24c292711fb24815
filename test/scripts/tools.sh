#!/usr/bin/env bash
# Usage: tools.sh NAME...
# Installs what the tests need, each in $KEYFERRY_TOOLS/NAME, unless it is there already. Most come from conda-forge.
# "kubernetes", "containerd" and "nats" stand for the versions that test/tools pins, and are built from source.
set -euo pipefail

tools=${KEYFERRY_TOOLS:?set KEYFERRY_TOOLS to a directory for the programs}
pins=$(cd "$(dirname "$0")/../tools" && pwd)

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

# pinned NAME MODULE prints the version of MODULE that test/tools/NAME requires, without its "v".
pinned() {
  awk -v module="$2" '$1 == module { print substr($2, 2) }' "$pins/$1/go.mod"
}

# from_source NAME [LINKER FLAG...] builds the tools of test/tools/NAME.
from_source() {
  CGO_ENABLED=0 GOBIN=$tools/$name/bin go -C "$pins/$1" install -ldflags="-s -w${2:+ ${*:2}}" tool
}

# Kubernetes's programs learn their version from the linker.
build_kubernetes() {
  local package=k8s.io/component-base/version major minor
  IFS=. read -r major minor _ <<<"$version"
  from_source kubernetes -X "$package.gitVersion=v$version" -X "$package.gitMajor=$major" -X "$package.gitMinor=$minor"
}

kubernetes=kubernetes-$(pinned kubernetes k8s.io/kubernetes)
containerd=containerd-$(pinned containerd github.com/containerd/containerd/v2)
nats=nats-$(pinned nats github.com/nats-io/nats-server/v2)

for name; do
  case $name in
    kubernetes) name=$kubernetes ;;
    containerd) name=$containerd ;;
    nats) name=$nats ;;
  esac
  [[ -e $tools/$name/.complete ]] && continue
  echo "installing $name"
  version=${name##*-}
  rm -rf "${tools:?}/$name"
  case $name in
    "$kubernetes") build_kubernetes ;;
    "$containerd") from_source containerd ;;
    "$nats") from_source nats ;;
    kubernetes-[0-9]*) from_conda kubernetes-{server,client,node}"=$version" ;;
    apiserver-*) from_conda "kubernetes-server=$version" ;;
    gcloud-*) from_conda "google-cloud-sdk=$version" ;;
    crds-cert-manager-*) from_module github.com/cert-manager/cert-manager deploy/crds ;;
    crds-prometheus-operator-*) from_module github.com/prometheus-operator/prometheus-operator example/prometheus-operator-crd ;;
    promtool) (from_debian prometheus usr/bin/promtool) ;; # conda-forge's Prometheus lacks it
    haproxy | pgbouncer) (from_debian "$name" "usr/sbin/$name") ;;
    debian-configs) "$pins/../syntax/unpack.sh" "$tools/$name" ;;
    *) from_conda "${name%-*}=$version" ;;
  esac
  touch "$tools/$name/.complete"
done >&2
