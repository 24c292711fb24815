{{/* deployment begins an app's Deployment, up to its last volume. It takes the root, the app's name and its replicas. */}}
{{- define "deployment" }}
{{- $root := index . 0 }}{{ $name := index . 1 }}{{ $app := get $root.Values.apps $name -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  replicas: {{ index . 2 }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      annotations: {{ toJson $app.annotations }}
    spec:
      terminationGracePeriodSeconds: 1
      dnsPolicy: Default
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      volumes:
      - {name: journal, hostPath: {path: {{ $root.Values.journal }}}}
      {{- range $i, $path := $root.Values.hostPaths }}
      - {name: host-{{ $i }}, hostPath: {path: {{ $path }}}}
      {{- end }}
{{- end }}

{{/* container gives a container its image, and its mounts but the last. */}}
{{- define "container" -}}
        image: {{ .Values.image }}
        volumeMounts:
        - {name: journal, mountPath: /journal}
        {{- range $i, $path := .Values.hostPaths }}
        - {name: host-{{ $i }}, mountPath: {{ $path }}, readOnly: true}
        {{- end }}
{{- end }}

{{/* record is a command that adds a file's text to the Pod's journal. */}}
{{- define "record" }}cat {{ . }} >>/journal/$HOSTNAME{{ end }}

{{/* watch is a loop that records each new version of a file in /conf, and has the server load it. It takes the file, a port and a command. */}}
{{- define "watch" -}}
while sleep 0.4; do
            [ /conf/..data -ef "$loaded" ] && continue
            now=`readlink -f /conf/..data`
            {{ include "record" (index . 0) }}
            netstat -ltn 2>/dev/null | grep -q :{{ index . 1 }} && {{ index . 2 }} && loaded=$now
          done
{{- end }}

{{/* nginx.conf takes the password. */}}
{{- define "nginx.conf" -}}
daemon off;
pid /tmp/nginx.pid;
events {}
http {
  access_log off;
  {{- range list "client_body" "proxy" "fastcgi" "uwsgi" "scgi" }}
  {{ . }}_temp_path /tmp;
  {{- end }}
  server {
    listen 8080;
    set $password "{{ . }}";
    if ($http_password != $password) { return 401; }
    return 204;
  }
}
{{ end }}
