package proxy

import "golang.org/x/sys/unix"

const fionread = unix.SIOCINQ

// bytesUnsent returns how many written bytes the peer has not acknowledged.
func bytesUnsent(fd int) (int, error) { return unix.IoctlGetInt(fd, unix.SIOCOUTQ) }
