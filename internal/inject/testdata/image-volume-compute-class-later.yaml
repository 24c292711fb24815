# Another webhook has added the ComputeClass since we gave the Pod an image volume.
metadata:
  annotations: {KEYFERRY_DELIVERY: image-volume}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions: [{key: pool, operator: In, values: [web]}]
        - matchExpressions: [{key: cloud.google.com/compute-class, operator: In, values: [autopilot]}]
  volumes:
  - {name: keyferry-bin, image: {reference: "example.com/keyferry:1"}}
  - {name: keyferry-run, emptyDir: {medium: Memory}}
  containers:
  - name: web
    command: [/keyferry/bin/keyferry-runner, exec, --container=web, --format=9, --account=shop/default, --, /web]
    env: [{name: DB, value: sm://p/s}]
    volumeMounts:
    - {name: keyferry-bin, mountPath: /keyferry/bin, readOnly: true}
    - {name: keyferry-run, mountPath: /keyferry/run, subPath: web}
