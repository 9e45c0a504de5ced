package fileflags

import "golang.org/x/sys/unix"

func of(st *unix.Stat_t) uint32 { return st.Flags }

func set(fd int, flags uint32) error { return unix.Fchflags(fd, int(flags)) }
