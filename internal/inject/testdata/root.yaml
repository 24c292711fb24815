# The installer must not inherit root, and may inherit the seccomp profile.
spec:
  securityContext: {runAsUser: 0, seccompProfile: {type: Localhost, localhostProfile: strict.json}}
  containers:
  - {name: web, command: [/app], env: [{name: DB, value: sm://shop-prod/db}]}
