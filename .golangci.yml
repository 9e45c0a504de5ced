version: "2"
run:
  timeout: 10m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  settings:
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
