# A later webhook has added a container whose entrypoint only the Pod can read.
metadata:
  annotations: {KEYFERRY_DELIVERY: image-volume}
spec:
  volumes:
  - {name: keyferry-bin, image: {reference: "example.com/keyferry:1"}}
  - {name: keyferry-run, emptyDir: {medium: Memory}}
  containers:
  - name: web
    command: [/keyferry/bin/keyferry-runner, exec, --container=web, --format=9, --account=shop/default, --, /web]
    volumeMounts:
    - {name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}
    - {name: keyferry-run, mountPath: /keyferry/run, subPath: web}
  - {name: added, image: private, env: [{name: DB, value: sm://p/s}]}
