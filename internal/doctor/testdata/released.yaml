# As a cluster may have stored it: the output of keyferry manifest at da66ce8. Never regenerate it.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    keyferry/manifest-digest: 374b791b31af7fbe
    keyferry/manifest-options: '{}'
  labels:
    app.kubernetes.io/name: keyferry
  name: keyferry
webhooks:
- admissionReviewVersions:
  - v1
  - v1beta1
  clientConfig:
    url: https://WEBHOOK_HOST/TOKEN/mutate
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      !has(object.metadata.annotations) || [object.metadata.annotations].exists(a,
        !('kubernetes.io/config.mirror' in a) && !('keyferry/skip' in a && a['keyferry/skip'] == '*'))
    name: not-skipped
  - expression: |-
      [object].exists(pod,
        has(pod.metadata) && has(pod.metadata.annotations) && (size(pod.metadata.annotations) > 2000 ||
          pod.metadata.annotations.exists(key, key.startsWith('keyferry/') || key.startsWith('command.keyferry/'))) ||
        [request.operation == 'UPDATE'
            ? (has(pod.spec.ephemeralContainers) ? pod.spec.ephemeralContainers : [])
            : (has(pod.spec.containers) ? pod.spec.containers : []) + (has(pod.spec.initContainers) ? pod.spec.initContainers : [])].exists(all, all.exists(c,
          [has(c.env) ? c.env : []].exists(env,
          [(has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])].exists(argv,
          [(has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
            (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
            (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : []))].exists(handlers,
            size(env) + size(argv) + size(handlers) >= 5000 / size(all) ||
            [(env.map(e, has(e.value) ? e.value : '') + argv).join('\x00')].exists(text,
              size(text) >= 100000 / size(all) ||
              text.matches(r'(^|[^A-Za-z0-9{])(?i:[sp]m://\s*[^\s\x00]|berglas://)|(?i:([(]|%28)([sp]m|berglas)(:|%3a))') ||
              text.contains('$(') && text.matches(r'(^|[^!-(*-~])(?i:[sp]m?|b[erglas]*)[:/]*([$][(]|[^ -~]| *(\x00|$))') ||
              text.contains('/keyferry/bin/keyferry-runner')) ||
            size(handlers) > 0 && [handlers.map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
              (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' : size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '(sm:' :
              h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00'))).join('\x00')].exists(text,
              size(text) >= 100000 / size(all) || text.matches(r'(?i:([(]|%28)([sp]m|berglas)(:|%3a))'))))))))
    name: needs-keyferry
  matchPolicy: Equivalent
  name: wrap.pods.keyferry
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-node-lease
      - kube-public
      - kube-system
    - key: keyferry/wrap
      operator: NotIn
      values:
      - auto
  objectSelector: {}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: Namespaced
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  - v1beta1
  clientConfig:
    url: https://WEBHOOK_HOST/TOKEN/auto/mutate
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      !has(object.metadata.annotations) || [object.metadata.annotations].exists(a,
        !('kubernetes.io/config.mirror' in a) && !('keyferry/skip' in a && a['keyferry/skip'] == '*'))
    name: not-skipped
  - expression: |-
      [object].exists(pod,
        has(pod.metadata) && has(pod.metadata.annotations) && (size(pod.metadata.annotations) > 2000 ||
          pod.metadata.annotations.exists(key, key.startsWith('keyferry/') || key.startsWith('command.keyferry/'))) ||
        [request.operation == 'UPDATE'
            ? (has(pod.spec.ephemeralContainers) ? pod.spec.ephemeralContainers : [])
            : (has(pod.spec.containers) ? pod.spec.containers : []) + (has(pod.spec.initContainers) ? pod.spec.initContainers : [])].exists(all, all.exists(c,
          [has(c.env) ? c.env : []].exists(env,
          [(has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])].exists(argv,
          [(has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
            (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
            (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : []))].exists(handlers,
            size(env) + size(argv) + size(handlers) >= 5000 / size(all) ||
            has(c.envFrom) || env.exists(e, has(e.name) && e.name.endsWith('_FILE') ||
              has(e.valueFrom) && (has(e.valueFrom.secretKeyRef) || has(e.valueFrom.configMapKeyRef) || has(e.valueFrom.fileKeyRef))) ||
            [(env.map(e, has(e.value) ? e.value : '') + argv).join('\x00')].exists(text,
              size(text) >= 100000 / size(all) ||
              text.matches(r'(^|[^A-Za-z0-9{])(?i:[sp]m://\s*[^\s\x00]|berglas://)|(?i:([(]|%28)([sp]m|berglas)(:|%3a))') ||
              text.contains('$(') && text.matches(r'(^|[^!-(*-~])(?i:[sp]m?|b[erglas]*)[:/]*([$][(]|[^ -~]| *(\x00|$))') ||
              text.contains('/keyferry/bin/keyferry-runner')) ||
            size(handlers) > 0 && [handlers.map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
              (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' : size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '(sm:' :
              h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00'))).join('\x00')].exists(text,
              size(text) >= 100000 / size(all) || text.matches(r'(?i:([(]|%28)([sp]m|berglas)(:|%3a))'))))))))
    name: needs-keyferry
  matchPolicy: Equivalent
  name: auto.pods.keyferry
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-node-lease
      - kube-public
      - kube-system
    - key: keyferry/wrap
      operator: In
      values:
      - auto
  objectSelector: {}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: Namespaced
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  - v1beta1
  clientConfig:
    url: https://WEBHOOK_HOST/TOKEN/mutate
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      has(oldObject.spec.volumes) && oldObject.spec.volumes.exists(v, v.name == 'keyferry-bin') &&
        (object.spec.containers != oldObject.spec.containers ||
          has(object.spec.initContainers) && has(oldObject.spec.initContainers) && object.spec.initContainers != oldObject.spec.initContainers)
    name: changes-wrapped-pod
  matchPolicy: Equivalent
  name: update.pods.keyferry
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-node-lease
      - kube-public
      - kube-system
  objectSelector: {}
  reinvocationPolicy: Never
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    keyferry/manifest-digest: 9814c6bfe8fb28aa
    keyferry/manifest-options: '{}'
  labels:
    app.kubernetes.io/name: keyferry
  name: keyferry
webhooks:
- admissionReviewVersions:
  - v1
  - v1beta1
  clientConfig:
    url: https://WEBHOOK_HOST/TOKEN/validate
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      !has(object.metadata.annotations) || [object.metadata.annotations].exists(a,
        !('kubernetes.io/config.mirror' in a) && !('keyferry/skip' in a && a['keyferry/skip'] == '*'))
    name: not-skipped
  - expression: |-
      [object].exists(pod,
        has(pod.metadata) && has(pod.metadata.annotations) && (size(pod.metadata.annotations) > 2000 ||
          pod.metadata.annotations.exists(key, key.startsWith('keyferry/') || key.startsWith('command.keyferry/'))) ||
        [request.operation == 'UPDATE'
            ? (has(pod.spec.ephemeralContainers) ? pod.spec.ephemeralContainers : [])
            : (has(pod.spec.containers) ? pod.spec.containers : []) + (has(pod.spec.initContainers) ? pod.spec.initContainers : [])].exists(all, all.exists(c,
          [has(c.env) ? c.env : []].exists(env,
          [(has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])].exists(argv,
          [(has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
            (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
            (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : []))].exists(handlers,
            size(env) + size(argv) + size(handlers) >= 5000 / size(all) ||
            [(env.map(e, has(e.value) ? e.value : '') + argv).join('\x00')].exists(text,
              size(text) >= 100000 / size(all) ||
              text.matches(r'(^|[^A-Za-z0-9{])(?i:[sp]m://\s*[^\s\x00]|berglas://)|(?i:([(]|%28)([sp]m|berglas)(:|%3a))') ||
              text.contains('$(') && text.matches(r'(^|[^!-(*-~])(?i:[sp]m?|b[erglas]*)[:/]*([$][(]|[^ -~]| *(\x00|$))') ||
              text.contains('/keyferry/bin/keyferry-runner')) ||
            size(handlers) > 0 && [handlers.map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
              (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' : size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '(sm:' :
              h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00'))).join('\x00')].exists(text,
              size(text) >= 100000 / size(all) || text.matches(r'(?i:([(]|%28)([sp]m|berglas)(:|%3a))'))))))))
    name: needs-keyferry
  matchPolicy: Equivalent
  name: validate.pods.keyferry
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-node-lease
      - kube-public
      - kube-system
  objectSelector: {}
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: Namespaced
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - pods/ephemeralcontainers
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  - v1beta1
  clientConfig:
    url: https://WEBHOOK_HOST/TOKEN/validate
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      [has(object.spec.jobTemplate) ? object.spec.jobTemplate.spec.template : object.spec.template].exists(pod,
        has(pod.metadata) && has(pod.metadata.annotations) && (size(pod.metadata.annotations) > 2000 ||
          pod.metadata.annotations.exists(key, key.startsWith('keyferry/') || key.startsWith('command.keyferry/'))) ||
        [(has(pod.spec.containers) ? pod.spec.containers : []) + (has(pod.spec.initContainers) ? pod.spec.initContainers : [])].exists(all, all.exists(c,
          [has(c.env) ? c.env : []].exists(env,
          [(has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])].exists(argv,
          [(has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
            (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
            (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : []))].exists(handlers,
            size(env) + size(argv) + size(handlers) >= 5000 / size(all) ||
            [(env.map(e, has(e.value) ? e.value : '') + argv).join('\x00')].exists(text,
              size(text) >= 100000 / size(all) ||
              text.matches(r'(^|[^A-Za-z0-9{])(?i:[sp]m://\s*[^\s\x00]|berglas://)|(?i:([(]|%28)([sp]m|berglas)(:|%3a))') ||
              text.contains('$(') && text.matches(r'(^|[^!-(*-~])(?i:[sp]m?|b[erglas]*)[:/]*([$][(]|[^ -~]| *(\x00|$))') ||
              text.contains('/keyferry/bin/keyferry-runner')) ||
            size(handlers) > 0 && [handlers.map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
              (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' : size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '(sm:' :
              h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00'))).join('\x00')].exists(text,
              size(text) >= 100000 / size(all) || text.matches(r'(?i:([(]|%28)([sp]m|berglas)(:|%3a))'))))))))
    name: needs-keyferry
  matchPolicy: Equivalent
  name: validate.workloads.keyferry
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-node-lease
      - kube-public
      - kube-system
  objectSelector: {}
  rules:
  - apiGroups:
    - apps
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - daemonsets
    - deployments
    - replicasets
    - statefulsets
    scope: Namespaced
  - apiGroups:
    - batch
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - cronjobs
    - jobs
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
