# The hook is for a container that no possible proxy follows.
spec:
  initContainers:
  - {name: migrate, command: [/app], env: [{name: DB, value: sm://p/s}]}
  - {name: sidecar, command: [/app], restartPolicy: Always, env: [{name: DB, value: sm://p/s}]}
  containers:
  - {name: before-plain, command: [/app], env: [{name: DB, value: sm://p/s}]}
  - {name: own-startup, command: [/app], env: [{name: DB, value: sm://p/s}], startupProbe: {tcpSocket: {port: 80}}}
  - {name: own-hook-early, command: [/app], env: [{name: DB, value: sm://p/s}], lifecycle: {postStart: {exec: {command: [/hook]}}}}
  - {name: plain, command: [/app]}
  - {name: own-hook, command: [/app], env: [{name: DB, value: sm://p/s}], lifecycle: {postStart: {exec: {command: [/hook]}}}}
  - {name: own-sleep, command: [/app], env: [{name: DB, value: sm://p/s}], lifecycle: {postStart: {sleep: {seconds: 1}}}}
  - {name: own-pre-stop, command: [/app], env: [{name: DB, value: sm://p/s}], lifecycle: {preStop: {sleep: {seconds: 1}}}}
  - {name: may-end, command: [/app], restartPolicy: Never, env: [{name: DB, value: sm://p/s}]}
