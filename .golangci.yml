version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  settings:
    depguard:
      rules:
        # The group "enforces" of scripts/tcb.sh.
        enforcement:
          files:
            - "!$test"
            - "**/cmd/nd7-exec/*.go"
            - "**/pkg/{policy,seatbelt,session,linuxbox,nd7exec}/*.go"
            - "**/pkg/internal/{linux,proxy}/**/*.go"
            - "**/pkg/internal/{darwin/libsandbox,rules/hostname}/*.go"
            - "**/pkg/internal/sys/{accept,account,ascii,backupfile,environ,fnmatch,interpreter,lazy,proc,safefile,seam,sig}/*.go"
          # It imports only itself, so nothing else can come in by way of an import either.
          list-mode: lax
          deny:
            - pkg: github.com/nd7-dev/nd7/
              desc: enforcement imports only enforcement
          allow:
            - github.com/nd7-dev/nd7/pkg/policy
            - github.com/nd7-dev/nd7/pkg/seatbelt
            - github.com/nd7-dev/nd7/pkg/session
            - github.com/nd7-dev/nd7/pkg/nd7exec
            - github.com/nd7-dev/nd7/pkg/internal/linux/
            - github.com/nd7-dev/nd7/pkg/internal/proxy
            - github.com/nd7-dev/nd7/pkg/internal/sys/accept
            - github.com/nd7-dev/nd7/pkg/internal/sys/account
            - github.com/nd7-dev/nd7/pkg/internal/sys/ascii
            - github.com/nd7-dev/nd7/pkg/internal/sys/backupfile
            - github.com/nd7-dev/nd7/pkg/internal/sys/environ
            - github.com/nd7-dev/nd7/pkg/internal/sys/fnmatch
            - github.com/nd7-dev/nd7/pkg/internal/sys/interpreter
            - github.com/nd7-dev/nd7/pkg/internal/sys/lazy
            - github.com/nd7-dev/nd7/pkg/internal/sys/proc
            - github.com/nd7-dev/nd7/pkg/internal/sys/safefile
            - github.com/nd7-dev/nd7/pkg/internal/sys/seam
            - github.com/nd7-dev/nd7/pkg/internal/sys/sig
            - github.com/nd7-dev/nd7/pkg/internal/darwin/libsandbox
            - github.com/nd7-dev/nd7/pkg/internal/rules/hostname
        rules:
          files: ["!$test", "**/pkg/internal/{rules,agent}/**/*.go"]
          deny:
            - pkg: github.com/nd7-dev/nd7/pkg/internal/hint
              desc: a policy never depends on what a session reports
            - pkg: github.com/nd7-dev/nd7/pkg/internal/auditlog
              desc: a policy never depends on what a session reports
        product:
          files: ["!$test", "!**/pkg/internal/e2e/**"]
          deny:
            - pkg: github.com/nd7-dev/nd7/pkg/internal/e2e
              desc: test-only code stays out of the product
    errcheck:
      # Closing what was only read, and printing to a stream that may have gone.
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (net.Conn).Close
        - (*net.conn).Close
        - (net.PacketConn).Close
        - (net.Listener).Close
        - golang.org/x/sys/unix.Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/nd7-dev/nd7]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
