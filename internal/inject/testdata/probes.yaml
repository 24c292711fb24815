spec:
  containers:
  - name: web
    command: [/app]
    env: [{name: DB, value: sm://shop-prod/db}]
    startupProbe: {httpGet: {port: 80}}
    livenessProbe: {exec: {command: [ping, -p$(DB), $$(DB)]}}
    readinessProbe: {exec: {command: [sh, -c, 'ping -p"$DB"']}}
    lifecycle:
      postStart: {exec: {command: [hello, $(DB)]}}
      preStop: {exec: {command: [goodbye]}}
  - name: own
    command: [/app]
    env: [{name: DB, value: sm://shop-prod/db}]
    livenessProbe: {exec: {command: [/keyferry/bin/keyferry-runner, exec, --, ping]}}
