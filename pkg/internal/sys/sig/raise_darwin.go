package sig

import "syscall"

// Raise stops this process, whichever stop signal it is given: without cgo,
// only SIGSTOP has its default effect once Go has caught the others.
func Raise(syscall.Signal) { _ = syscall.Kill(syscall.Getpid(), syscall.SIGSTOP) }
