spec:
  containers:
  - name: web
    env:
    - {name: A, value: plain}
    - {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}
    # The kubelet hands over only the last of two.
    - {name: C, value: sm://overridden}
    - {name: C, value: plain}
