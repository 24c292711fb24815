# via: function
# want: [entry $(DB)][cmd $$ $(DB)][] PASSWORD
# want: [entry $(DB)][arg PASSWORD] PASSWORD
# want: [cmd] PASSWORD
# want: only args: PASSWORD
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  containers:
  - name: neither
    image: localhost:5000/both:test
    env: [{name: DB, value: sm://shop-prod/db}]
  - name: args
    image: localhost:5000/both:test
    args: [arg $(DB)]
    env: [{name: DB, value: sm://shop-prod/db}]
  - name: cmd
    image: localhost:5000/cmd:test
    env: [{name: DB, value: sm://shop-prod/db}]
  - name: cmd-replaced
    image: localhost:5000/cmd:test
    args: [sh, -c, 'echo "only args: $DB"']
    env: [{name: DB, value: sm://shop-prod/db}]
