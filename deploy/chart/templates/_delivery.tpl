{{/* How Pods get the runner. The rule is that of keyferry install, and test/chart compares the two. */}}

{{/*
Gives YAML with the keys "delivery", for the webhook's routes; "why", for the notes; and "detected", if the nodes decided.
With an empty delivery the webhook's KEYFERRY_DELIVERY decides, and its default is the installer.
*/}}
{{- define "keyferry.delivery" }}
{{- $asked := .Values.delivery | default "" }}
{{- if has $asked (list "init" "image-volume") }}
delivery: {{ $asked }}
why: the value delivery says so
{{- else if and (ne $asked "auto") .Values.webhook.enabled (hasKey (.Values.webhook.settings | default dict) "KEYFERRY_DELIVERY") }}
why: webhook.settings has it
{{- else if lt (include "keyferry.minor" . | int) 35 }}
why: image volumes are on by default only from Kubernetes 1.35
{{- else }}
detected: true
  {{- include "keyferry.readNodes (if you may not list nodes, set delivery to init or image-volume)" . }}
{{- end }}
{{- end }}

{{/* Helm fails the release if it may not list nodes, and its error quotes the template's name. So the name gives the fix. */}}
{{- define "keyferry.readNodes (if you may not list nodes, set delivery to init or image-volume)" }}
{{- $nodes := lookup "v1" "Node" "" "" }}
{{- $autopilotWebhook := "sasecret-redacter.config.common-webhooks.networking.gke.io" }}
{{- $autopilot := lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" $autopilotWebhook }}
{{- $linux := 0 }}
{{- $unable := list }}
{{- range $nodes.items }}
  {{- $info := dig "status" "nodeInfo" dict . }}
  {{- if ne (get $info "operatingSystem") "windows" }}
    {{- $linux = add1 $linux }}
    {{- $managed := dig "labels" "cloud.google.com/autopilot-managed-node" "" .metadata }}
    {{- $autopilot = or $autopilot (hasPrefix "gk3-" .metadata.name) (eq $managed "true") }}
    {{- if not (include "keyferry.mountsImages" $info) }}{{ $unable = append $unable .metadata.name }}{{ end }}
  {{- end }}
{{- end }}
{{- if not $nodes }}
why: Helm did not ask the cluster
{{- else if $autopilot }}
delivery: init
why: GKE Autopilot does not allow image volumes
{{- else if $unable }}
delivery: init
why: >-
  {{ len $unable }} of {{ $linux }} Linux nodes, such as {{ first $unable }},
  are not known to have Kubernetes 1.35, and containerd 2.1 or CRI-O 1.33
{{- else if not $linux }}
delivery: init
why: there is no Linux node yet to show that it can mount an image volume
{{- else }}
delivery: image-volume
why: every Linux node can mount an image volume
{{- end }}
{{- end }}

{{/* Not empty if a node can mount an image volume. It takes the node's nodeInfo. */}}
{{- define "keyferry.mountsImages" }}
{{- $runtime := get . "containerRuntimeVersion" | splitList "://" }}
{{- $since := get (dict "containerd" "2.1" "cri-o" "1.33") (first $runtime) }}
{{- if and $since (include "keyferry.isAtLeast" (list (last $runtime) $since)) }}
  {{- include "keyferry.isAtLeast" (list (get . "kubeletVersion") "1.35") }}
{{- end }}
{{- end }}

{{/* Not empty if a version is at least a MAJOR.MINOR. It takes the two, and ignores a suffix such as -gke.1. */}}
{{- define "keyferry.isAtLeast" }}
{{- $version := regexFind "^v?[0-9]+\\.[0-9]+" (first .) | default "0.0" }}
{{- if semverCompare (print ">=" (last .)) $version }}true{{ end }}
{{- end }}
