// Package linuxbox runs a program in a Linux sandbox made of user, PID, mount,
// network and IPC namespaces, Landlock and seccomp. A broker process starts the
// commands that nd7-exec sends, under the per-command policy. A Reduced policy
// uses only Landlock and seccomp, and gives fewer guarantees: see docs/platforms.md.
//
// This is a low-level package. It enforces the policy that it is given and adds
// no rules, so ~/.ssh is readable unless that policy hides it. To run a program
// with nd7's defaults, on Linux or macOS, use
// [github.com/nd7-dev/nd7/pkg/sandbox].
//
// The broker is the calling program executed again, so main must call Init
// first. Importing the package locks the main goroutine to the main thread.
// Build with CGO_ENABLED=0. On other systems the package is empty.
package linuxbox
