metadata:
  annotations: {keyferry/env: "DB, URL, FROM_NOTE, MISSPELT", keyferry/wrap: auto}
spec:
  containers:
  - name: step
    command: [sh, -c, 'echo "$(sm://shop-prod/key)" sm://shop-prod/key $(DB)']
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: TITLE, value: "sm:// references: fix $(sm://shop-prod/key"}
    - {name: BODY, value: "$(keyferry=DB) and $(DB)"}
    - {name: URL, value: "https://u:$(sm://shop-prod/db)@ci/$(TITLE)"}
    - {name: TOKEN, valueFrom: {secretKeyRef: {name: ci, key: token}}}
    readinessProbe: {exec: {command: [echo, "$(sm://shop-prod/key)"]}}
    volumeMounts:
    - {name: ci, mountPath: /ci}
    - {name: workspace, mountPath: /ci/checkout}
    - {name: workspace, mountPath: /workspace}
  - name: only-data
    image: unknown
    args: ["$(sm://shop-prod/key)"]
    env:
    - {name: TITLE, value: sm://shop-prod/key}
    - {name: REPORT_FILE, value: /workspace/report}
    - {name: FROM_FILE, valueFrom: {fileKeyRef: {volumeName: workspace, path: env, key: A}}}
    volumeMounts: [{name: workspace, mountPath: /workspace}]
  - name: named-field
    command: [/app]
    env: [{name: FROM_NOTE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['note']"}}}]
  volumes:
  - {name: ci, secret: {secretName: ci}}
  - {name: workspace, emptyDir: {}}
