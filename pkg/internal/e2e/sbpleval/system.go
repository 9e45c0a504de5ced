package sbpleval

// systemProfile replaces Apple's system.sb. Its file rules are grants that
// WebKit's Source/WebKit/WebProcess/com.apple.WebProcess.sb.in marks as taken
// from that file. The real one grants more, so a denial of a system path or
// service here proves nothing about a Mac. The last rule is the one by which
// Apple's file allows XPC services to a version 1 profile.
const systemProfile = `(version 1)
(allow file-read* (subpath "/System") (subpath "/usr/lib") (subpath "/usr/share"))
(allow file-read* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-write-data (literal "/dev/null") (literal "/dev/zero"))
(allow mach-lookup (xpc-service-name-prefix ""))
`
