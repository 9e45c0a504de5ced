package fileflags

import "golang.org/x/sys/unix"

func of(*unix.Stat_t) uint32 { return 0 }

func set(int, uint32) error { return unix.ENOTSUP }
