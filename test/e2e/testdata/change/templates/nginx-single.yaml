# A single file of a ConfigMap, which the kubelet never updates.
apiVersion: v1
kind: ConfigMap
metadata: {name: nginx-single}
data:
  nginx.conf: {{ include "nginx.conf" (get .Values.apps "nginx-single").password | quote }}
---
{{ include "deployment" (list . "nginx-single" 1) }}
      - {name: conf, configMap: {name: nginx-single}}
      containers:
      - name: server
        {{ include "container" . }}
        - {name: conf, mountPath: /etc/nginx.conf, subPath: nginx.conf}
        command:
        - sh
        - -c
        - |
          {{ include "record" "/etc/nginx.conf" }}
          exec {{ .Values.programs.nginx }} -e stderr -c /etc/nginx.conf
