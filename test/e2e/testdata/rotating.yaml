apiVersion: v1
kind: Pod
metadata:
  name: app
  annotations: {command.keyferry/web: '["sh", "-c", "until [ -e /tmp/exit ]; do sleep 0.1; done"]'}
spec:
  # The app is then not process 1, which outlives its restarts.
  shareProcessNamespace: true
  containers:
  - name: web
    image: localhost:5000/busybox:test
    envFrom: [{configMapRef: {name: plain}}]
    env:
    - {name: DB, value: sm://shop-prod/rotating}
    - {name: URL, value: "http://$(HOST)"}
    readinessProbe:
      exec: {command: [sh, -c, 'echo "$DB" >>/tmp/probed']}
      periodSeconds: 1
      timeoutSeconds: 30
    lifecycle:
      postStart: {exec: {command: [sh, -c, 'echo "$DB" >/tmp/hooked']}}
