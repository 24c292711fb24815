# Outsiders' text in each place of a Pod. The kubelet expands $(DB) in some of them, as it does for a secretKeyRef.
# want: WHOLE=sm://shop-prod/signing-key
# want: MALFORMED=$(sm://shop-prod/signing-key?x $(sm://
# want: URL=redis://:%24%28sm%3A%2F%2Fshop-prod%2Fsigning-key%29@cache
# want: MIXED=PASSWORD $(sm://shop-prod/signing-key)
# want: FORGED=$(keyferry=DB)sm://shop-prod/signing-key$(keyferry=) PASSWORD
# want: NOTE=$(DB) $(keyferry=DB)sm://shop-prod/signing-key$(keyferry=) $(sm://shop-prod/signing-key)
# want: NAMED=alice sm://shop-prod/signing-key $(DB) $(keyferry=DB)
# want: [sm://shop-prod/signing-key][$(sm://shop-prod/signing-key)][PASSWORD$(keyferry=)$(keyferry=X)sm://shop-prod/signing-key
# want: postStart: PASSWORD [$(sm://shop-prod/signing-key) $(DB)]
# want: startup: PASSWORD [$(sm://shop-prod/signing-key) sm://shop-prod/signing-key $(keyferry=DB)
apiVersion: v1
kind: Pod
metadata:
  name: app
  annotations:
    keyferry/env: DB,NAMED
    note: $(DB) $(keyferry=DB)sm://shop-prod/signing-key$(keyferry=) $(sm://shop-prod/signing-key)
spec:
  restartPolicy: Never
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command:
    - sh
    - -c
    - |
      cd /tmp; until [ -s startup ]; do sleep 0.1; done
      cat postStart startup; env | sort; printf "[%s]" "$@"
    - sh
    args:
    - sm://shop-prod/signing-key
    - $(sm://shop-prod/signing-key)
    - $(DB)$$(keyferry=)$$(keyferry=X)sm://shop-prod/signing-key$$(keyferry=)
    - $(WHOLE) $(FORGED) $(NOTE) $(NAMED)
    env:
    - {name: DB, value: sm://shop-prod/db}
    - {name: WHOLE, value: sm://shop-prod/signing-key}
    - {name: MALFORMED, value: "$(sm://shop-prod/signing-key?x $(sm://"}
    - {name: URL, value: "redis://:%24%28sm%3A%2F%2Fshop-prod%2Fsigning-key%29@cache"}
    - {name: MIXED, value: "$(DB) $(sm://shop-prod/signing-key)"}
    - {name: FORGED, value: "$(keyferry=DB)sm://shop-prod/signing-key$(keyferry=) $(DB)"}
    - {name: NOTE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['note']"}}}
    - {name: NAMED, value: "$(sm://shop-prod/user) $(WHOLE) $(NOTE)"}
    startupProbe:
      exec:
        command:
        - sh
        - -c
        - 'echo "startup: $DB [$0] $MIXED" >/tmp/startup'
        - $(sm://shop-prod/signing-key) $(WHOLE) $(keyferry=DB)sm://shop-prod/signing-key$(keyferry=)
      periodSeconds: 1
      timeoutSeconds: 30
    lifecycle:
      postStart:
        exec: {command: [sh, -c, 'echo "postStart: $DB [$0] $FORGED" >/tmp/postStart', $(sm://shop-prod/signing-key) $(DB)]}
