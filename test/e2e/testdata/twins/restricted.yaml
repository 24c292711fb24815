# Pod Security, a quota with no room to spare, and 32Mi.
# label: pod-security.kubernetes.io/enforce=restricted
# want: DB=PASSWORD
# want: Guaranteed
apiVersion: v1
kind: ResourceQuota
metadata: {name: tight}
spec:
  hard: {requests.cpu: 200m, requests.memory: 32Mi, limits.cpu: 200m, limits.memory: 32Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "DB=$DB"']
    env: [{name: DB, value: sm://shop-prod/db}]
    resources:
      limits: {cpu: 200m, memory: 32Mi}
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 1000
      seccompProfile: {type: RuntimeDefault}
