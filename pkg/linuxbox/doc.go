// Package linuxbox runs a program in a Linux session: user, PID, mount, network
// and IPC namespaces, Landlock and seccomp, with a broker that starts the
// commands of nd7-exec under the per-command policy. A Reduced policy runs on
// Landlock and seccomp alone, and keeps fewer promises: see docs/linux.md.
//
// The broker is the calling program started again, so main must call Init
// first. Build with CGO_ENABLED=0. On other systems the package is empty.
package linuxbox
