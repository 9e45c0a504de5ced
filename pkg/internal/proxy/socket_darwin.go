package proxy

import "golang.org/x/sys/unix"

const fionread = 0x4004667f

// bytesUnsent returns how many written bytes the peer has not acknowledged.
func bytesUnsent(fd int) (int, error) { return unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE) }
