# A reference is judged as the kubelet will hand it over.
spec:
  containers:
  - name: known
    command: [/app]
    env:
    - {name: START, value: "sm://"}
    - {name: PROJECT, value: shop-prod}
    - {name: DB, value: $(START)$(PROJECT)/db}
  - name: unknown
    command: [/app]
    env:
    - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
    - {name: DB, value: sm://$(NAMESPACE)/db}
