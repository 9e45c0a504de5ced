package loop

import "golang.org/x/sys/unix"

// systemWatcher loses no events, because kqueue keeps one for each descriptor.
func systemWatcher(func()) (watcher, error) {
	fd, err := unix.Kqueue()
	if err != nil {
		return nil, err
	}
	return watchByDescriptor(kqueue(fd)), nil
}

type kqueue int

func (q kqueue) add(fd int) error {
	const changes = unix.NOTE_WRITE | unix.NOTE_ATTRIB | unix.NOTE_DELETE | unix.NOTE_RENAME
	_, err := unix.Kevent(int(q), []unix.Kevent_t{{Ident: uint64(fd), Filter: unix.EVFILT_VNODE, Flags: unix.EV_ADD | unix.EV_CLEAR, Fflags: changes}}, nil, nil)
	return err
}

func (q kqueue) next() (int, error) {
	var events [1]unix.Kevent_t
	_, err := unix.Kevent(int(q), nil, events[:], nil)
	return int(events[0].Ident), err
}

func (q kqueue) Close() error { return unix.Close(int(q)) }
