package terminal

import "golang.org/x/sys/unix"

const getTermios, setTermiosAndFlush = unix.TIOCGETA, unix.TIOCSETAF
