# via: function
# want: DB=PASSWORD
# want: sh is process 1
# want: BestEffort
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command: [sh, -c]
    args: ['echo "$0 is process $$$$"; env | sort']
    env:
    - {name: DB, value: sm://shop-prod/db}
