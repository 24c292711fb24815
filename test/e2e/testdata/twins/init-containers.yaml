# An init container and a native sidecar, in a Pod that runs as root.
# want: migrate as 0: PASSWORD
# want: sidecar: alice
# want: Burstable
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  securityContext: {runAsUser: 0}
  volumes: [{name: shared, emptyDir: {}}]
  initContainers:
  - name: migrate
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "migrate as `id -u`: $DB"']
    env: [{name: DB, value: sm://shop-prod/db}]
  - name: sidecar
    restartPolicy: Always
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "sidecar: $USER"; touch /shared/up; sleep inf']
    env: [{name: USER, value: sm://shop-prod/user}]
    volumeMounts: [{name: shared, mountPath: /shared}]
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command: [sh, -c, 'until [ -e /shared/up ]; do sleep 0.1; done']
    resources: {requests: {cpu: 10m}}
    volumeMounts: [{name: shared, mountPath: /shared}]
