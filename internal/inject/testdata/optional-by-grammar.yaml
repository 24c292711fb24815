spec:
  containers:
  - name: web
    command: [/app]
    env:
    - {name: REQUIRED, value: "sm://p/gone"}
    - {name: REQUIRED, value: "sm://p/new?optional=false"}
    - {name: MOVED, value: "sm://p/old?destination=/a"}
    - {name: MOVED, value: "sm://p/new?destination=/b&optional=true"}
    - {name: RELATIVE, value: "sm://p/old?destination=key"}
    - {name: RELATIVE, value: "sm://p/new?destination=key&optional=true"}
    - {name: ODD_KEY, value: default}
    - {name: ODD_KEY, value: "sm://p/s?key=fields=&optional=true"}
    - {name: URL, value: "https://api?fields=id&token=$(sm://p/s)"}
  - name: composed
    command: [/app]
    envFrom: [{configMapRef: {name: settings}}]
    env:
    - {name: OPTIONS, value: "?optional=true"}
    - {name: NAME_ONLY, value: "sm://$(PROJECT)/s"}
    - {name: KNOWN_OPTIONS, value: "sm://$(PROJECT)/s$(OPTIONS)"}
    - {name: UNKNOWN_VALUE, value: "sm://p/s?optional=$(OPTIONAL)"}
    - {name: REQUIRED, value: "sm://$(PROJECT)/s?optional=false"}
    - {name: FIELDS, value: "sm://$(PROJECT)/s?optional=true&fields=all"}
