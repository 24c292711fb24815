apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  restartPolicy: Never
  containers:
  - name: web
    image: busybox:1.37
    command: [sh, -c, 'echo "the app starts with DB=$DB"']
    env:
    - name: DB
      value: sm://shop-prod/db
