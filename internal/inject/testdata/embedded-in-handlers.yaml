# Each would get the reference's text. The last container has only what is someone else's.
spec:
  containers:
  - name: web
    command: [/app, --requirepass, sm://db]
    lifecycle: {postStart: {exec: {command: [psql, -c, "ALTER USER app PASSWORD sm://p/s"]}}}
    livenessProbe: {exec: {command: [redis-cli, -a, sm://p/s, ping]}}
    readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: Bearer sm://p/s}]}}
  - name: other
    command: [/app, --token=aws+sm://prod/a/b, aws-sm://prod/a]
    env: [{name: A, value: "aws+sm:///prod/db"}]
    livenessProbe: {exec: {command: [berglas, access, sm://p/s]}}
