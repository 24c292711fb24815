#!/bin/sh
# Usage: [VERSION=v1.2.3] sh cmd/build.sh [GO BUILD FLAG...] PACKAGE...
# Runs go build with the flags of a release. The Makefile, the Dockerfile and the tests all build through this.
set -eu

module=github.com/keyferry/keyferry
link="-s -w -X $module/internal/version.release=${VERSION:-}"

# The runner and its shim start in the app's environment, which this entry point hides from Go's runtime.
case $(go env GOOS)/$(go env GOARCH) in
  linux/amd64 | linux/arm64) entry="-E $module/internal/runner/quarantine.entry" ;;
  *) entry= ;;
esac

# The programs must run in any image, so only the race detector gets cgo.
case " $* " in
  *" -race "*) ;;
  *) export CGO_ENABLED=0 ;;
esac

exec go build -trimpath -tags=grpcnotrace -ldflags="$link" \
  -ldflags="$module/cmd/keyferry-runner=$link $entry" -ldflags="$module/cmd/keyferry-shim=$link $entry" "$@"
