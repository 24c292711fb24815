# A pipeline's step has a secret of its own, and prints a commit message that names another.
# via: function
# want: DB=PASSWORD
# want: title: sm:// is now documented
# want: message: Explain $(sm://shop-prod/signing-key) in the manual
apiVersion: v1
kind: Pod
metadata:
  name: app
  labels: {tekton.dev/taskRun: build}
  annotations: {keyferry/env: DB}
spec:
  restartPolicy: Never
  containers:
  - name: step-build
    image: localhost:5000/busybox:test
    command: [sh, -c, 'echo "DB=$DB"; echo "title: $TITLE"; echo "message: $MESSAGE"']
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: TITLE, value: "sm:// is now documented"}
    - {name: MESSAGE, value: "Explain $(sm://shop-prod/signing-key) in the manual"}
