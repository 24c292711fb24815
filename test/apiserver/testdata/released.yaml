# What the last release registered on Kubernetes 1.37, without its guard.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    keyferry/manifest-digest: 007e2b906e0fc5c6
    keyferry/manifest-options: '{"kubeVersion":"1.36"}'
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
  - expression: '!(has(object.metadata.annotations) && ''kubernetes.io/config.mirror''
      in object.metadata.annotations)'
    name: not-mirror
  - expression: |-
      !(has(object.metadata.annotations) && 'keyferry/skip' in object.metadata.annotations &&
      object.metadata.annotations['keyferry/skip'] == '*')
    name: not-skipped
  - expression: |-
      // The Pod's own text may have references, or it has another annotation of ours.
      !(has(object.metadata.annotations) && 'keyferry/env' in object.metadata.annotations &&
      object.metadata.annotations['keyferry/env'] == '') || size(object.metadata.annotations) > 200 ||
        object.metadata.annotations.exists(key, key != 'keyferry/env' &&
          (key.startsWith('keyferry/') || key.startsWith('command.keyferry/'))) ||
      // Or one of its containers needs us.
      [request.operation == 'UPDATE' ? (has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : []) :
        (has(object.spec.containers) ? object.spec.containers : []) +
        (has(object.spec.initContainers) ? object.spec.initContainers : [])].exists(all, all.exists(c,
        // It has too many values to read.
        size((has(c.env) ? c.env : [])) + size((has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])) +
          (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle) ? 5 : 0) >= 5000 / size(all) ||
        // It mounts a volume of ours, or has too many mounts to read.
        has(c.volumeMounts) && (size(c.volumeMounts) >= 5000 / size(all) ||
          c.volumeMounts.exists(m, has(m.name) && m.name in ['keyferry-bin', 'keyferry-run']))))
    name: not-only-data
  - expression: |-
      // The Pod has an annotation of ours, one with a reference that a fieldRef may read, or too many to read.
      has(object.metadata) && has(object.metadata.annotations) && [object.metadata.annotations].exists(notes, size(notes) > 200 ||
        notes.exists(key, key.startsWith('keyferry/') || key.startsWith('command.keyferry/')) ||
        [notes.map(key, key == 'kubectl.kubernetes.io/last-applied-configuration' ? '' : notes[key]).join('\x00')].exists(text,
          size(text) > 20000 || text.matches(r'(\b|-.)(?i:sm|pm|berglas)(:/|:%|%3)'))) ||
      // Or one of its containers needs us.
      [request.operation == 'UPDATE' ? (has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : []) :
        (has(object.spec.containers) ? object.spec.containers : []) +
        (has(object.spec.initContainers) ? object.spec.initContainers : [])].exists(all, all.exists(c,
        // It has too many values to read.
        size((has(c.env) ? c.env : [])) + size((has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])) +
          (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle) ? 5 : 0) >= 5000 / size(all) ||
        // A variable or an argument has a reference, the start of one, or the runner.
        [((has(c.env) ? c.env : []).map(e, has(e.value) ? e.value : '') +
          (has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])).join('\x00')].exists(text,
          size(text) >= 80000 / size(all) ||
          text.matches(r'(^|[^A-Za-z0-9{]|(^|[^$])[{]|-[A-Za-z])(?i:sm://\s*[^\s\x00]|pm://\s*[^\s\x00]|berglas://)|(?i:sm|pm|berglas)(%3[Aa]|:/?%2)|([(]|%28)(?i:sm|pm|berglas)(:|%3[Aa])') ||
          text.contains('$(') && text.matches(r'(^|[^!-(*-~])(?i:s[m]*|p[m]*|b[erglas]*)[:/]*([$][(]|[^ -~]| *(\x00|$))') ||
          text.contains('/keyferry/bin/keyferry-runner')) ||
        // A probe or a hook has a reference. Too many headers to read count as one.
        (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle)) &&
        [((has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
          (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
          (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : [])))
          .map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
            (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' :
            size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '(sm://' :
            h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00')))
          .join('\x00')].exists(text, size(text) >= 80000 / size(all) || text.matches(r'([(]|%28)(?i:sm|pm|berglas)(:|%3[Aa])|[:/](?i:sm|pm|berglas)(:/|:%|%3)'))))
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
    url: https://WEBHOOK_HOST/TOKEN/selects/auto/mutate
  failurePolicy: Fail
  matchConditions:
  - expression: '!(has(object.metadata.annotations) && ''kubernetes.io/config.mirror''
      in object.metadata.annotations)'
    name: not-mirror
  - expression: |-
      !(has(object.metadata.annotations) && 'keyferry/skip' in object.metadata.annotations &&
      object.metadata.annotations['keyferry/skip'] == '*')
    name: not-skipped
  - expression: |-
      // The Pod's own text may have references, or it has another annotation of ours.
      !(has(object.metadata.annotations) && 'keyferry/env' in object.metadata.annotations &&
      object.metadata.annotations['keyferry/env'] == '') || size(object.metadata.annotations) > 200 ||
        object.metadata.annotations.exists(key, key != 'keyferry/env' &&
          (key.startsWith('keyferry/') || key.startsWith('command.keyferry/'))) ||
      // Or one of its containers needs us.
      [request.operation == 'UPDATE' ? (has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : []) :
        (has(object.spec.containers) ? object.spec.containers : []) +
        (has(object.spec.initContainers) ? object.spec.initContainers : [])].exists(all, all.exists(c,
        // It has too many values to read.
        size((has(c.env) ? c.env : [])) + size((has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])) +
          (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle) ? 5 : 0) >= 5000 / size(all) ||
        // It mounts a volume of ours, or has too many mounts to read.
        has(c.volumeMounts) && (size(c.volumeMounts) >= 5000 / size(all) ||
          c.volumeMounts.exists(m, has(m.name) && m.name in ['keyferry-bin', 'keyferry-run'])) ||
        // It takes values that may be references from elsewhere.
        has(c.envFrom) || (has(c.env) ? c.env : []).exists(e, has(e.name) && e.name.endsWith('_FILE') ||
          has(e.valueFrom) && (has(e.valueFrom.secretKeyRef) || has(e.valueFrom.configMapKeyRef) || has(e.valueFrom.fileKeyRef)))))
    name: not-only-data
  - expression: |-
      // The Pod has an annotation of ours, one with a reference that a fieldRef may read, or too many to read.
      has(object.metadata) && has(object.metadata.annotations) && [object.metadata.annotations].exists(notes, size(notes) > 200 ||
        notes.exists(key, key.startsWith('keyferry/') || key.startsWith('command.keyferry/')) ||
        [notes.map(key, key == 'kubectl.kubernetes.io/last-applied-configuration' ? '' : notes[key]).join('\x00')].exists(text,
          size(text) > 20000 || text.matches(r'(\b|-.)(?i:sm|pm|berglas)(:/|:%|%3)'))) ||
      // Or one of its containers needs us.
      [request.operation == 'UPDATE' ? (has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : []) :
        (has(object.spec.containers) ? object.spec.containers : []) +
        (has(object.spec.initContainers) ? object.spec.initContainers : [])].exists(all, all.exists(c,
        // It has too many values to read.
        size((has(c.env) ? c.env : [])) + size((has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])) +
          (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle) ? 5 : 0) >= 5000 / size(all) ||
        // It takes values that may be references from elsewhere.
        has(c.envFrom) || (has(c.env) ? c.env : []).exists(e, has(e.name) && e.name.endsWith('_FILE') ||
          has(e.valueFrom) && (has(e.valueFrom.secretKeyRef) || has(e.valueFrom.configMapKeyRef) || has(e.valueFrom.fileKeyRef))) ||
        // A variable or an argument has a reference, the start of one, or the runner.
        [((has(c.env) ? c.env : []).map(e, has(e.value) ? e.value : '') +
          (has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])).join('\x00')].exists(text,
          size(text) >= 80000 / size(all) ||
          text.matches(r'(^|[^A-Za-z0-9{]|(^|[^$])[{]|-[A-Za-z])(?i:sm://\s*[^\s\x00]|pm://\s*[^\s\x00]|berglas://)|(?i:sm|pm|berglas)(%3[Aa]|:/?%2)|([(]|%28)(?i:sm|pm|berglas)(:|%3[Aa])') ||
          text.contains('$(') && text.matches(r'(^|[^!-(*-~])(?i:s[m]*|p[m]*|b[erglas]*)[:/]*([$][(]|[^ -~]| *(\x00|$))') ||
          text.contains('/keyferry/bin/keyferry-runner')) ||
        // A probe or a hook has a reference. Too many headers to read count as one.
        (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle)) &&
        [((has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
          (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
          (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : [])))
          .map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
            (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' :
            size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '(sm://' :
            h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00')))
          .join('\x00')].exists(text, size(text) >= 80000 / size(all) || text.matches(r'([(]|%28)(?i:sm|pm|berglas)(:|%3[Aa])|[:/](?i:sm|pm|berglas)(:/|:%|%3)'))))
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
  - expression: has(oldObject.spec.volumes) && oldObject.spec.volumes.exists(v, v.name
      == 'keyferry-bin')
    name: wrapped
  - expression: |-
      object.spec.containers != oldObject.spec.containers ||
      has(object.spec.initContainers) && has(oldObject.spec.initContainers) && object.spec.initContainers != oldObject.spec.initContainers
    name: containers-changed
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
- admissionReviewVersions:
  - v1
  - v1beta1
  clientConfig:
    url: https://WEBHOOK_HOST/TOKEN/selects/auto/mutate
  failurePolicy: Ignore
  matchConditions:
  - expression: '!(has(object.metadata.annotations) && ''kubernetes.io/config.mirror''
      in object.metadata.annotations)'
    name: not-mirror
  - expression: |-
      !(has(object.metadata.annotations) && 'keyferry/skip' in object.metadata.annotations &&
      object.metadata.annotations['keyferry/skip'] == '*')
    name: not-skipped
  - expression: has(object.spec.volumes) && !object.spec.volumes.exists(v, v.name
      == 'keyferry-bin')
    name: unwrapped
  - expression: |-
      has(object.spec.volumes) && object.spec.volumes.exists(v, has(v.secret) || has(v.configMap) ||
        has(v.projected) && has(v.projected.sources) && !v.projected.sources.exists(s, has(s.serviceAccountToken)))
    name: mounts
  matchPolicy: Equivalent
  name: check.pods.keyferry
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
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    keyferry/manifest-digest: 34ea4bc669efa913
    keyferry/manifest-options: '{"kubeVersion":"1.36"}'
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
  - expression: '!(has(object.metadata.annotations) && ''kubernetes.io/config.mirror''
      in object.metadata.annotations)'
    name: not-mirror
  - expression: |-
      !(has(object.metadata.annotations) && 'keyferry/skip' in object.metadata.annotations &&
      object.metadata.annotations['keyferry/skip'] == '*')
    name: not-skipped
  - expression: |-
      // The Pod's own text may have references, or it has another annotation of ours.
      !(has(object.metadata.annotations) && 'keyferry/env' in object.metadata.annotations &&
      object.metadata.annotations['keyferry/env'] == '') || size(object.metadata.annotations) > 200 ||
        object.metadata.annotations.exists(key, key != 'keyferry/env' &&
          (key.startsWith('keyferry/') || key.startsWith('command.keyferry/'))) ||
      // Or one of its containers needs us.
      [request.operation == 'UPDATE' ? (has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : []) :
        (has(object.spec.containers) ? object.spec.containers : []) +
        (has(object.spec.initContainers) ? object.spec.initContainers : [])].exists(all, all.exists(c,
        // It has too many values to read.
        size((has(c.env) ? c.env : [])) + size((has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])) +
          (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle) ? 5 : 0) >= 5000 / size(all) ||
        // It mounts a volume of ours, or has too many mounts to read.
        has(c.volumeMounts) && (size(c.volumeMounts) >= 5000 / size(all) ||
          c.volumeMounts.exists(m, has(m.name) && m.name in ['keyferry-bin', 'keyferry-run']))))
    name: not-only-data
  - expression: |-
      // The Pod has an annotation of ours, one with a reference that a fieldRef may read, or too many to read.
      has(object.metadata) && has(object.metadata.annotations) && [object.metadata.annotations].exists(notes, size(notes) > 200 ||
        notes.exists(key, key.startsWith('keyferry/') || key.startsWith('command.keyferry/')) ||
        [notes.map(key, key == 'kubectl.kubernetes.io/last-applied-configuration' ? '' : notes[key]).join('\x00')].exists(text,
          size(text) > 20000 || text.matches(r'(\b|-.)(?i:sm|pm|berglas)(:/|:%|%3)'))) ||
      // Or one of its containers needs us.
      [request.operation == 'UPDATE' ? (has(object.spec.ephemeralContainers) ? object.spec.ephemeralContainers : []) :
        (has(object.spec.containers) ? object.spec.containers : []) +
        (has(object.spec.initContainers) ? object.spec.initContainers : [])].exists(all, all.exists(c,
        // It has too many values to read.
        size((has(c.env) ? c.env : [])) + size((has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])) +
          (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle) ? 5 : 0) >= 5000 / size(all) ||
        // A variable or an argument has a reference, the start of one, or the runner.
        [((has(c.env) ? c.env : []).map(e, has(e.value) ? e.value : '') +
          (has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])).join('\x00')].exists(text,
          size(text) >= 80000 / size(all) ||
          text.matches(r'(^|[^A-Za-z0-9{]|(^|[^$])[{]|-[A-Za-z])(?i:sm://\s*[^\s\x00]|pm://\s*[^\s\x00]|berglas://)|(?i:sm|pm|berglas)(%3[Aa]|:/?%2)|([(]|%28)(?i:sm|pm|berglas)(:|%3[Aa])') ||
          text.contains('$(') && text.matches(r'(^|[^!-(*-~])(?i:s[m]*|p[m]*|b[erglas]*)[:/]*([$][(]|[^ -~]| *(\x00|$))') ||
          text.contains('/keyferry/bin/keyferry-runner')) ||
        // A probe or a hook has a reference. Too many headers to read count as one.
        (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle)) &&
        [((has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
          (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
          (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : [])))
          .map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
            (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' :
            size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '(sm://' :
            h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00')))
          .join('\x00')].exists(text, size(text) >= 80000 / size(all) || text.matches(r'([(]|%28)(?i:sm|pm|berglas)(:|%3[Aa])|[:/](?i:sm|pm|berglas)(:/|:%|%3)'))))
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
      // The Pod has an annotation of ours, one with a reference that a fieldRef may read, or too many to read.
      has(pod.metadata) && has(pod.metadata.annotations) && [pod.metadata.annotations].exists(notes, size(notes) > 200 ||
        notes.exists(key, key.startsWith('keyferry/') || key.startsWith('command.keyferry/')) ||
        [notes.map(key, key == 'kubectl.kubernetes.io/last-applied-configuration' ? '' : notes[key]).join('\x00')].exists(text,
          size(text) > 20000 || text.matches(r'(\b|-.)(?i:sm|pm|berglas)(:/|:%|%3)'))) ||
      // Or one of its containers needs us.
      [(has(pod.spec.containers) ? pod.spec.containers : []) +
        (has(pod.spec.initContainers) ? pod.spec.initContainers : [])].exists(all, all.exists(c,
        // It has too many values to read.
        size((has(c.env) ? c.env : [])) + size((has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])) +
          (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle) ? 5 : 0) >= 5000 / size(all) ||
        // A variable or an argument has a reference, the start of one, or the runner.
        [((has(c.env) ? c.env : []).map(e, has(e.value) ? e.value : '') +
          (has(c.command) ? c.command : []) + (has(c.args) ? c.args : [])).join('\x00')].exists(text,
          size(text) >= 80000 / size(all) ||
          text.matches(r'(^|[^A-Za-z0-9{]|(^|[^$])[{]|-[A-Za-z])(?i:sm://\s*[^\s\x00]|pm://\s*[^\s\x00]|berglas://)|(?i:sm|pm|berglas)(%3[Aa]|:/?%2)|([(]|%28)(?i:sm|pm|berglas)(:|%3[Aa])') ||
          text.contains('$(') && text.matches(r'(^|[^!-(*-~])(?i:s[m]*|p[m]*|b[erglas]*)[:/]*([$][(]|[^ -~]| *(\x00|$))') ||
          text.contains('/keyferry/bin/keyferry-runner')) ||
        // A probe or a hook has a reference. Too many headers to read count as one.
        (has(c.startupProbe) || has(c.livenessProbe) || has(c.readinessProbe) || has(c.lifecycle)) &&
        [((has(c.startupProbe) ? [c.startupProbe] : []) + (has(c.livenessProbe) ? [c.livenessProbe] : []) +
          (has(c.readinessProbe) ? [c.readinessProbe] : []) + (!has(c.lifecycle) ? [] :
          (has(c.lifecycle.postStart) ? [c.lifecycle.postStart] : []) + (has(c.lifecycle.preStop) ? [c.lifecycle.preStop] : [])))
          .map(h, has(h.exec) && has(h.exec.command) ? h.exec.command.join('\x00') : !has(h.httpGet) ? '' :
            (has(h.httpGet.path) ? h.httpGet.path : '') + (!has(h.httpGet.httpHeaders) ? '' :
            size(h.httpGet.httpHeaders) >= 1000 / size(all) ? '(sm://' :
            h.httpGet.httpHeaders.map(x, has(x.value) ? x.value : '').join('\x00')))
          .join('\x00')].exists(text, size(text) >= 80000 / size(all) || text.matches(r'([(]|%28)(?i:sm|pm|berglas)(:|%3[Aa])|[:/](?i:sm|pm|berglas)(:/|:%|%3)')))))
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: keyferry
  name: keyferry-keep-cache
spec:
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels:
        keyferry/matches: nothing
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: Namespaced
  mutations:
  - jsonPatch:
      expression: '[JSONPatch{op: ''test'', path: ''/kind'', value: ''Pod''}]'
    patchType: JSONPatch
  paramKind:
    apiVersion: v1
    kind: ConfigMap
  reinvocationPolicy: Never
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: keyferry
  name: keyferry-keep-cache
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchLabels:
        keyferry/references: "true"
  policyName: keyferry-keep-cache
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: keyferry
  name: keyferry-label
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: request.kind.kind != 'Secret' || !has(object.metadata.annotations)
      || !('keyferry/sync' in object.metadata.annotations)
    name: not-a-source
  - expression: '!has(dyn(object).type) || !(dyn(object).type in [''helm.sh/release.v1'',
      ''kubernetes.io/service-account-token''])'
    name: for-containers
  - expression: |-
      request.kind.kind != 'ConfigMap' || has(dyn(object).binaryData) || !has(object.data) ||
      dyn(object.data).exists(key, !(key in ['ARGO_TEMPLATE', 'ARGO_CONTAINER_ARGS_FILE']))
    name: not-engine-data
  - expression: |-
      has(object.metadata.labels) && 'keyferry/references' in object.metadata.labels ||
      [request.kind.kind == 'ConfigMap' && has(object.data) ? dyn(object.data) : {}].exists(data, data.exists(key,
        [string(data[key]).lowerAscii()].exists(text, ['erglas', 'm%3', 'm:%', 'm:/'].exists(hint, text.contains(hint))))) ||
      [request.kind.kind == 'Secret' ? (has(object.data) ? dyn(object.data) : {}) :
      has(dyn(object).binaryData) ? dyn(object).binaryData : {}].exists(data, data.map(key, size(data[key])).sum() > 150000 ?
        data.exists(key, ['bTovL', '06Ly', 'tOi8v', 'bGFzOi8v', 'xhczovL', 'sYXM6Ly'].exists(hint, string(data[key]).contains(hint))) :
        data.exists(key, [string(data[key])].exists(text,
          text.matches(r'NJTN[Bh]') ||
          text.matches(r'NO(i8l|i8v|iUy)') ||
          text.matches(r'tJTN[Bh]') ||
          text.matches(r'tO(i8l|i8v|iUy)') ||
          text.matches(r'TSUz[QY]') ||
          text.matches(r'TT(olM|ovJ|ovL)') ||
          text.matches(r'bSUz[QY]') ||
          text.matches(r'bT(olM|ovJ|ovL)') ||
          text.matches(r'06(JTJ|LyU|Ly[89])') ||
          text.matches(r'0lM[02]E') ||
          text.matches(r'JF[Uc][km]d') ||
          text.matches(r'Jl[Uc][km]d') ||
          text.matches(r'JH[Tb][EG]F') ||
          text.matches(r'Jn[Tb][EG]F') ||
          text.matches(r'VS[RZ][02]x') ||
          text.matches(r'Vy[RZ][02]x'))))
    name: may-change
  matchConstraints:
    matchPolicy: Equivalent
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
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - configmaps
      - secrets
      scope: Namespaced
  mutations:
  - jsonPatch:
      expression: |-
        variables.found ? (has(object.metadata.labels) ? [JSONPatch{op: 'add', path: '/metadata/labels/keyferry~1references', value: 'true'}] :
          [JSONPatch{op: 'add', path: '/metadata/labels', value: {'keyferry/references': 'true'}}]) :
        has(object.metadata.labels) && 'keyferry/references' in object.metadata.labels ? [JSONPatch{op: 'remove', path: '/metadata/labels/keyferry~1references'}] : []
    patchType: JSONPatch
  reinvocationPolicy: Never
  variables:
  - expression: 'request.kind.kind == ''ConfigMap'' && has(object.data) ? dyn(object.data)
      : {}'
    name: plain
  - expression: |-
      request.kind.kind == 'Secret' ? (has(object.data) ? dyn(object.data) : {}) :
      has(dyn(object).binaryData) ? dyn(object).binaryData : {}
    name: encoded
  - expression: variables.plain.map(key, string(variables.plain[key])).join('\n\x00')
    name: plainText
  - expression: variables.encoded.map(key, string(variables.encoded[key])).join('\n')
    name: encodedText
  - expression: '[variables.plainText.lowerAscii()].exists(text, [''erglas'', ''m%3'',
      ''m:%'', ''m:/''].exists(hint, text.contains(hint)))'
    name: inPlainHint
  - expression: variables.plainText.findAll(r'(?i)[^\0]?(.m|.erglas)[:%][/3%].?.?',
      200)
    name: inPlainWindows
  - expression: |-
      variables.inPlainHint ?
      variables.inPlainWindows.filter(window, window.matches(r'(?i)(^|[^a-oq-z0-9{])(?i:sm|pm|berglas)://[a-z0-9$/]|(^|[^g-z])(?i:sm|pm|berglas)(%3a[%/]|:%2f|:/%2)')) : []
    name: inPlain
  - expression: variables.encodedText.matches(r'NJTN[Bh]')
    name: sm0Hint0
  - expression: variables.encodedText.matches(r'NO(i8l|i8v|iUy)')
    name: sm0Hint1
  - expression: variables.encodedText.matches(r'tJTN[Bh]')
    name: sm0Hint2
  - expression: variables.encodedText.matches(r'tO(i8l|i8v|iUy)')
    name: sm0Hint3
  - expression: variables.encodedText.findAll(r'...[Nt][JO][STij][89MNUV]...', 200)
    name: sm0Windows
  - expression: |-
      variables.sm0Hint0 || variables.sm0Hint1 || variables.sm0Hint2 || variables.sm0Hint3 ?
      variables.sm0Windows.filter(window, window.matches(r'([\+/-9A-LPXf-z][VX]|[\+/-9A-LOPXf-z][ln]|[\+/-9A-LOPWXf-z][13]|[\+/-9A-LPQUXYcf-z][FH])[BN][Nt]Oi8v([L-NQ-VYZa-d][\+/-9w-z]|[JM-OR-WZa-e][A-P]|[MNQ-WYZa-e][g-v]|[M-OQ-WYZa-e][Q-Za-f])|([\+/-9A-RX-Zf-z][FHVXln]|[\+/-9A-QW-Ye-z][13])[BN][Nt]JTN[Bh](J[Q-Za-f]|L[\+/-9w-z])|([\+/-9A-RX-Zf-z][FHVXln]|[\+/-9A-QW-Ye-z][13])[BN][Nt]OiUy([RZ][g-v])|([\+/-9A-RX-Zf-z][FHVXln]|[\+/-9A-QW-Ye-z][13])[BN][Nt]Oi8l(M[g-v])')) : []
    name: sm0
  - expression: variables.encodedText.matches(r'TSUz[QY]')
    name: sm1Hint0
  - expression: variables.encodedText.matches(r'TT(olM|ovJ|ovL)')
    name: sm1Hint1
  - expression: variables.encodedText.matches(r'bSUz[QY]')
    name: sm1Hint2
  - expression: variables.encodedText.matches(r'bT(olM|ovJ|ovL)')
    name: sm1Hint3
  - expression: variables.encodedText.findAll(r'...[Tb][ST][Uo][lvz]...', 200)
    name: sm1Windows
  - expression: |-
      variables.sm1Hint0 || variables.sm1Hint1 || variables.sm1Hint2 || variables.sm1Hint3 ?
      variables.sm1Windows.filter(window, window.matches(r'([\+/4-9A-CI-SYZa-io-y][FJNRVZdhl]|[\+/4-9A-DI-TYZa-jo-z]p|[\+/14-9A-DFI-TVYZa-jlo-z]t|[\+/13-9A-DFH-TVX-Za-jln-z][159x]|[\+/-9A-CE-SU-Za-ik-y]B)[QTwz][Tb]TovL([02][0-7s-z]|[02y][\+/89]|[13z][A-D]|[0-3][o-r]|[0-3z][E-PU-Za-n]|[0-3yz][Q-T])|([\+/4-9A-DI-TYZa-jo-z][dhlp]|[\+/024-9A-EGI-UWYZa-kmo-z][BFJNRVZ]|[\+/13-9A-DFH-TVX-Za-jln-z][159tx])[QTwz][Tb]SUz[QY](S[\+/89U-X])|([\+/4-9A-DI-TYZa-jo-z][dhlp]|[\+/024-9A-EGI-UWYZa-kmo-z][BFJNRVZ]|[\+/13-9A-DFH-TVX-Za-jln-z][159tx])[QTwz][Tb]TolM([km][YZab])|([\+/4-9A-DI-TYZa-jo-z][dhlp]|[\+/024-9A-EGI-UWYZa-kmo-z][BFJNRVZ]|[\+/13-9A-DFH-TVX-Za-jln-z][159tx])[QTwz][Tb]TovJ(T[I-L])')) : []
    name: sm1
  - expression: variables.encodedText.matches(r'06(JTJ|LyU|Ly[89])')
    name: sm2Hint0
  - expression: variables.encodedText.matches(r'0lM[02]E')
    name: sm2Hint1
  - expression: variables.encodedText.findAll(r'.?.?..0[6l][JLM][02S-UWyz]..', 200)
    name: sm2Windows
  - expression: |-
      variables.sm2Hint0 || variables.sm2Hint1 ?
      variables.sm2Windows.filter(window, window.matches(r'(^|[\+/2367CDGHKLOPSTWXabefijmnqruvyz][0-5x-z]|[\+/02-46-8AC-EG-IK-MO-QS-UW-Ya-ce-gi-km-oq-su-wyz][67B-PR-Zah-v]|[\+/1-35-79B-DF-HJ-LN-PR-TV-XZabd-fh-jl-np-rt-vx-z]w|.[\+/89AQb-g])[Uc][02EG]06Ly(9[6B-Zah-jl-u]|[89][0-5kv-z])|(^|[\+/02-46-8AC-EG-IK-MO-QS-UW-Ya-ce-gi-km-oq-su-wyz][0-6H-Zan-z]|.[\+/7-9A-Gb-m])[Uc][02EG]0lM[02](E[lv])|(^|[\+/02-46-8AC-EG-IK-MO-QS-UW-Ya-ce-gi-km-oq-su-wyz][0-6H-Zan-z]|.[\+/7-9A-Gb-m])[Uc][02EG]06JT(J[Gm])|(^|[\+/02-46-8AC-EG-IK-MO-QS-UW-Ya-ce-gi-km-oq-su-wyz][0-6H-Zan-z]|.[\+/7-9A-Gb-m])[Uc][02EG]06Ly(Uy)')) : []
    name: sm2
  - expression: variables.encodedText.matches(r'JF[Uc][km]d')
    name: berglas0Hint0
  - expression: variables.encodedText.matches(r'Jl[Uc][km]d')
    name: berglas0Hint1
  - expression: variables.encodedText.findAll(r'......d[Ms][QY].......', 200)
    name: berglas0Windows
  - expression: |-
      variables.berglas0Hint0 || variables.berglas0Hint1 ?
      variables.berglas0Windows.filter(window, window.matches(r'([\+/-9A-LPXf-z][UW]|[\+/-9A-LOPXf-z][km]|[\+/-9A-LOPWXf-z][02]|[\+/-9A-LPQUXYcf-z][EG])J[Fl][Uc][km]d[Ms][QY][VX]M6Ly(9[6B-Zah-jl-u]|[89][0-5kv-z])|([\+/-9A-RX-Zf-z][EGUWkm]|[\+/-9A-QW-Ye-z][02])J[Fl][Uc][km]d[Ms][QY][VX]MlM[02](E[lv])|([\+/-9A-RX-Zf-z][EGUWkm]|[\+/-9A-QW-Ye-z][02])J[Fl][Uc][km]d[Ms][QY][VX]M6JT(J[Gm])|([\+/-9A-RX-Zf-z][EGUWkm]|[\+/-9A-QW-Ye-z][02])J[Fl][Uc][km]d[Ms][QY][VX]M6Ly(Uy)')) : []
    name: berglas0
  - expression: variables.encodedText.matches(r'JH[Tb][EG]F')
    name: berglas1Hint0
  - expression: variables.encodedText.matches(r'Jn[Tb][EG]F')
    name: berglas1Hint1
  - expression: variables.encodedText.findAll(r'......[Hn][Tb][EG]........', 200)
    name: berglas1Windows
  - expression: |-
      variables.berglas1Hint0 || variables.berglas1Hint1 ?
      variables.berglas1Windows.filter(window, window.matches(r'([\+/4-9A-CI-SYZa-io-y][FJNRVZdhl]|[\+/4-9A-DI-TYZa-jo-z]p|[\+/14-9A-DFI-TVYZa-jlo-z]t|[\+/13-9A-DFH-TVX-Za-jln-z][159x]|[\+/-9A-CE-SU-Za-ik-y]B)[Ci][RZ][VX]J[Hn][Tb][EG]F[Tz]Oi8v([L-NQ-VYZa-d][\+/-9w-z]|[JM-OR-WZa-e][A-P]|[MNQ-WYZa-e][g-v]|[M-OQ-WYZa-e][Q-Za-f])|([\+/4-9A-DI-TYZa-jo-z][dhlp]|[\+/024-9A-EGI-UWYZa-kmo-z][BFJNRVZ]|[\+/13-9A-DFH-TVX-Za-jln-z][159tx])[Ci][RZ][VX]J[Hn][Tb][EG]F[Tz]JTN[Bh](J[Q-Za-f]|L[\+/-9w-z])|([\+/4-9A-DI-TYZa-jo-z][dhlp]|[\+/024-9A-EGI-UWYZa-kmo-z][BFJNRVZ]|[\+/13-9A-DFH-TVX-Za-jln-z][159tx])[Ci][RZ][VX]J[Hn][Tb][EG]F[Tz]OiUy([RZ][g-v])|([\+/4-9A-DI-TYZa-jo-z][dhlp]|[\+/024-9A-EGI-UWYZa-kmo-z][BFJNRVZ]|[\+/13-9A-DFH-TVX-Za-jln-z][159tx])[Ci][RZ][VX]J[Hn][Tb][EG]F[Tz]Oi8l(M[g-v])')) : []
    name: berglas1
  - expression: variables.encodedText.matches(r'VS[RZ][02]x')
    name: berglas2Hint0
  - expression: variables.encodedText.matches(r'Vy[RZ][02]x')
    name: berglas2Hint1
  - expression: variables.encodedText.findAll(r'.?.?....[RZ][02]x........', 200)
    name: berglas2Windows
  - expression: |-
      variables.berglas2Hint0 || variables.berglas2Hint1 ?
      variables.berglas2Windows.filter(window, window.matches(r'(^|[\+/2367CDGHKLOPSTWXabefijmnqruvyz][0-5x-z]|[\+/02-46-8AC-EG-IK-MO-QS-UW-Ya-ce-gi-km-oq-su-wyz][67B-PR-Zah-v]|[\+/1-35-79B-DF-HJ-LN-PR-TV-XZabd-fh-jl-np-rt-vx-z]w|.[\+/89AQb-g])[QY][km]V[Sy][RZ][02]x[Bh][Uc]zovL([02][0-7s-z]|[02y][\+/89]|[13z][A-D]|[0-3][o-r]|[0-3z][E-PU-Za-n]|[0-3yz][Q-T])|(^|[\+/02-46-8AC-EG-IK-MO-QS-UW-Ya-ce-gi-km-oq-su-wyz][0-6H-Zan-z]|.[\+/7-9A-Gb-m])[QY][km]V[Sy][RZ][02]x[Bh][Uc]yUz[QY](S[\+/89U-X])|(^|[\+/02-46-8AC-EG-IK-MO-QS-UW-Ya-ce-gi-km-oq-su-wyz][0-6H-Zan-z]|.[\+/7-9A-Gb-m])[QY][km]V[Sy][RZ][02]x[Bh][Uc]zolM([km][YZab])|(^|[\+/02-46-8AC-EG-IK-MO-QS-UW-Ya-ce-gi-km-oq-su-wyz][0-6H-Zan-z]|.[\+/7-9A-Gb-m])[QY][km]V[Sy][RZ][02]x[Bh][Uc]zovJ(T[I-L])')) : []
    name: berglas2
  - expression: |-
      size(variables.inPlain) > 0 ||
      size(variables.sm0) > 0 ||
      size(variables.sm1) > 0 ||
      size(variables.sm2) > 0 ||
      size(variables.berglas0) > 0 ||
      size(variables.berglas1) > 0 ||
      size(variables.berglas2) > 0
    name: found
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: keyferry
  name: keyferry-label
spec:
  policyName: keyferry-label
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: keyferry
  name: keyferry-select-secrets
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      params != null && has(object.spec.volumes) && object.spec.volumes.exists(v, size(
      (has(v.secret) && has(v.secret.secretName) && v.secret.secretName == params.metadata.name ? [v.secret] :
        !has(v.projected) || !has(v.projected.sources) ? [] :
        v.projected.sources.filter(s, has(s.secret) && has(s.secret.name) && s.secret.name == params.metadata.name).map(s, s.secret))) > 0)
    name: mounted
  - expression: '!(has(object.metadata.annotations) && ''kubernetes.io/config.mirror''
      in object.metadata.annotations)'
    name: not-mirror
  matchConstraints:
    matchPolicy: Equivalent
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
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: Namespaced
  mutations:
  - jsonPatch:
      expression: |-
        size(variables.more) == 0 ? [] : (has(object.metadata.annotations) ? [JSONPatch{op: 'add', path: '/metadata/annotations/keyferry~1found-files', value: variables.all}] :
          [JSONPatch{op: 'add', path: '/metadata/annotations', value: {'keyferry/found-files': variables.all}}])
    patchType: JSONPatch
  paramKind:
    apiVersion: v1
    kind: Secret
  reinvocationPolicy: Never
  variables:
  - expression: 'has(object.metadata.annotations) && ''keyferry/found-files'' in object.metadata.annotations
      ? object.metadata.annotations[''keyferry/found-files''].split('','') : []'
    name: listed
  - expression: |-
      object.spec.volumes.filter(v, !(v.name in variables.listed) &&
      (has(v.secret) && has(v.secret.secretName) && v.secret.secretName == params.metadata.name ? [v.secret] :
        !has(v.projected) || !has(v.projected.sources) ? [] :
        v.projected.sources.filter(s, has(s.secret) && has(s.secret.name) && s.secret.name == params.metadata.name).map(s, s.secret))
      .exists(holder, !has(holder.items) || holder.items.exists(item,
        has(params.data) && item.key in params.data &&
        [string(params.data[item.key])].exists(value, size(value) > 8192 || value.matches(r'NJTN[Bh]|NO(i8l|i8v|iUy)|tJTN[Bh]|tO(i8l|i8v|iUy)|TSUz[QY]|TT(olM|ovJ|ovL)|bSUz[QY]|bT(olM|ovJ|ovL)|06(JTJ|LyU|Ly[89])|0lM[02]E|JF[Uc][km]d|Jl[Uc][km]d|JH[Tb][EG]F|Jn[Tb][EG]F|VS[RZ][02]x|Vy[RZ][02]x'))))).map(v, string(v.name))
    name: more
  - expression: (variables.listed + variables.more).join(',')
    name: all
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: keyferry
  name: keyferry-select-secrets
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchLabels:
        keyferry/references: "true"
  policyName: keyferry-select-secrets
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: keyferry
  name: keyferry-select-configmaps
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: |-
      params != null && has(object.spec.volumes) && object.spec.volumes.exists(v, size(
      (has(v.configMap) && has(v.configMap.name) && v.configMap.name == params.metadata.name ? [v.configMap] :
        !has(v.projected) || !has(v.projected.sources) ? [] :
        v.projected.sources.filter(s, has(s.configMap) && has(s.configMap.name) && s.configMap.name == params.metadata.name).map(s, s.configMap))) > 0)
    name: mounted
  - expression: '!(has(object.metadata.annotations) && ''kubernetes.io/config.mirror''
      in object.metadata.annotations)'
    name: not-mirror
  matchConstraints:
    matchPolicy: Equivalent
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
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: Namespaced
  mutations:
  - jsonPatch:
      expression: |-
        size(variables.more) == 0 ? [] : (has(object.metadata.annotations) ? [JSONPatch{op: 'add', path: '/metadata/annotations/keyferry~1found-files', value: variables.all}] :
          [JSONPatch{op: 'add', path: '/metadata/annotations', value: {'keyferry/found-files': variables.all}}])
    patchType: JSONPatch
  paramKind:
    apiVersion: v1
    kind: ConfigMap
  reinvocationPolicy: Never
  variables:
  - expression: 'has(object.metadata.annotations) && ''keyferry/found-files'' in object.metadata.annotations
      ? object.metadata.annotations[''keyferry/found-files''].split('','') : []'
    name: listed
  - expression: |-
      object.spec.volumes.filter(v, !(v.name in variables.listed) &&
      (has(v.configMap) && has(v.configMap.name) && v.configMap.name == params.metadata.name ? [v.configMap] :
        !has(v.projected) || !has(v.projected.sources) ? [] :
        v.projected.sources.filter(s, has(s.configMap) && has(s.configMap.name) && s.configMap.name == params.metadata.name).map(s, s.configMap))
      .exists(holder, !has(holder.items) || holder.items.exists(item,
        has(params.data) && item.key in params.data &&
        [string(params.data[item.key])].exists(value, size(value) > 8192 || value.matches(r'(?i)erglas|m%3|m:%|m:/')) ||
        has(params.binaryData) && item.key in params.binaryData))).map(v, string(v.name))
    name: more
  - expression: (variables.listed + variables.more).join(',')
    name: all
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: keyferry
  name: keyferry-select-configmaps
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchLabels:
        keyferry/references: "true"
  policyName: keyferry-select-configmaps
