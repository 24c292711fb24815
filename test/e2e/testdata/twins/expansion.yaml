# want: URL=postgres://app:PASSWORD@db
# want: CHAIN=--url=postgres://app:PASSWORD@db app
# want: EARLY=$(DB)
# want: ESCAPED=$(DB) $PASSWORD
# want: FIRST=alice
# want: SELF=<PASSWORD>
# want: MISSING=$(ABSENT)
# want: [--password=PASSWORD][$(DB)][plain]
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  restartPolicy: Never
  containers:
  - name: web
    image: localhost:5000/busybox:test
    command: [sh, -c, 'env | sort; printf "[%s]" "$@"', sh]
    args: [--password=$(DB), $$(DB), $(TWICE)]
    env:
    - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: EARLY, value: $(DB)}
    - {name: DB, value: sm://shop-prod/db}
    - {name: URL, value: "postgres://app:$(DB)@db"}
    - {name: CHAIN, value: --url=$(URL) $(POD)}
    - {name: ESCAPED, value: $$(DB) $$$(DB)}
    - {name: TWICE, value: sm://shop-prod/user}
    - {name: FIRST, value: $(TWICE)}
    - {name: TWICE, value: plain}
    - {name: SELF, value: sm://shop-prod/db}
    - {name: SELF, value: <$(SELF)>}
    - {name: ABSENT, value: "sm://shop-prod/absent?optional=true"}
    - {name: MISSING, value: $(ABSENT)}
