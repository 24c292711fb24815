spec:
  containers:
  - name: web
    args: [--password=sm://p/s]
    env:
    - {name: URL, value: "postgres://app:sm://p/s@db"}
    - {name: SPRING, value: "${sm://p/s}"}
