version: "2"

run:
  build-tags: [e2e]
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - gosec
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    lll: {line-length: 140, tab-width: 4}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests run programs and read files by computed names, and hold made-up secrets.
      - path: _test\.go|^test/
        linters: [gosec]
      # A fixture reads best on one line.
      - path: _test\.go|^test/|^internal/testing/
        linters: [lll]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/keyferry/keyferry]
