#!/usr/bin/env bash
# Usage: with-postgres.sh USR SCRIPT...
# Starts PostgreSQL, and prints the output of each script and a NUL.
set -euo pipefail

dir=$(mktemp -d)
export PGDATA=$dir/data PGHOST=$dir PGPORT=5432 PGUSER=app PGDATABASE=postgres PATH=$dir/lib/postgresql/15/bin:$PATH
owner=()
trap '"${owner[@]}" pg_ctl stop --silent --mode=immediate; rm -rf "$dir"' EXIT

# The server does not run as root, and another user may not reach the installation.
(cd "$1" && cp -a --parents {lib,share}/postgresql "$dir")
shift
cd "$dir"
if [[ $EUID == 0 ]]; then
  chown nobody "$dir"
  owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi
"${owner[@]}" initdb --no-sync --auth=trust --username=app >/dev/null
"${owner[@]}" pg_ctl start --silent --log=log --options="-k $dir -h ''"
for script; do
  bash "$script"
  printf '\0'
done
