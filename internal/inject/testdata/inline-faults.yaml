spec:
  containers:
  - name: web
    command: [/app, "$(sm://shop-prod)", "$(sm://shop-prod/all?fields=all)"]
    env:
    - {name: URL, value: "redis://:$(sm://shop-prod/cache)@cache"}
    - {name: OPEN, value: "a$(sm://shop-prod/db"}
    - {name: NESTED, value: "a$(sm://$(PROJECT)/db)"}
    - {name: ENCODING, value: "a$(sm://shop-prod/db?encode=rot13)"}
    livenessProbe: {exec: {command: [ping, $(URL)]}}
  - name: probes
    command: [/app]
    startupProbe: {exec: {command: [ping, $$(sm://shop-prod/db)]}}
    readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: Bearer $(sm://shop-prod/token)}]}}
    lifecycle: {preStop: {exec: {command: [bye, $(sm://shop-prod/db)]}}}
