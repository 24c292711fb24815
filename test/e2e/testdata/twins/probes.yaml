# want: postStart: PASSWORD $(DB)
# want: startup: PASSWORD app:PASSWORD []
# want: liveness: PASSWORD
# want: readiness: PASSWORD
# want: preStop: PASSWORD
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  securityContext: {runAsUser: 1000}
  containers:
  - name: web
    image: localhost:5000/busybox:test
    # Once all have run, the liveness probe fails, which brings the preStop hook.
    command:
    - sh
    - -c
    - |
      cd /tmp; trap 'cat postStart startup liveness readiness preStop; exit 0' TERM
      until [ -s liveness -a -s readiness ]; do sleep 0.1; done
      touch stop; while sleep 0.1; do :; done
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: URL, value: "app:$(DB)"}
    startupProbe:
      exec: {command: [sh, -c, 'echo "startup: $DB $URL [$0]" >/tmp/startup', $(DB)]}
      periodSeconds: 1
      timeoutSeconds: 30
    livenessProbe:
      exec: {command: [sh, -c, '[ ! -e /tmp/stop ] && echo "liveness: $DB" >/tmp/liveness']}
      periodSeconds: 1
      timeoutSeconds: 30
      failureThreshold: 1
    readinessProbe:
      exec: {command: [sh, -c, '[ -e /tmp/readiness ] || echo "readiness: $DB" >/tmp/readiness']}
      periodSeconds: 1
      timeoutSeconds: 30
    lifecycle:
      postStart: {exec: {command: [sh, -c, 'echo "postStart: $DB $0" >/tmp/postStart', $(DB)]}}
      preStop: {exec: {command: [sh, -c, 'echo "preStop: $DB" >/tmp/preStop']}}
