#!/usr/bin/env bash
# Usage: deploy/render.sh HELM
# Renders deploy/in-cluster and examples/stale-cronjob.yaml from the chart. make generate runs it in the repository's root.
set -euo pipefail

helm=${1:?give the path of helm}
notice='# Generated from deploy/chart by make generate, which overwrites the lines below.'

# render TEMPLATE FLAG... prints one template, without Helm's comments and the fields that are empty.
render() {
  "$helm" template keyferry deploy/chart --kube-version=1.30 --set=image=keyferry-image --show-only="templates/$1" "${@:2}" |
    sed -E -e 1d -e '/^# Source:|^$|: (\[\]|\{\})$/d' -e 's/"(keyferry-image|shop)"/\1/'
}

# The namespace is left to the kustomization, or else an overlay's patch that gives only a name would match nothing.
# The metrics port is left out, since it would clash with one that an overlay adds.
for file in deployment.yaml service.yaml disruption-budget.yaml; do
  object=$(render "$file" --set=webhook.enabled=true,webhook.tls.certManager.enabled=true | grep -viE '^  namespace:|metrics')
  printf '%s\n' "$notice" "$object" >"deploy/in-cluster/$file"
done

# Without its argument --namespace, keyferry stale looks in whichever namespace the CronJob is moved to.
example=examples/stale-cronjob.yaml
cronjob=$(render stale.yaml --namespace=shop --set='url=https://HOST,stale.enabled=true,stale.namespaces={shop}' | grep -v ' args:')
instructions=$(sed "\|^$notice|q" "$example")
printf '%s\n' "$instructions" "$cronjob" >"$example"
