package checkpoint

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/fileflags"
	"github.com/nd7-dev/nd7/pkg/internal/checkpoint/objects"
)

// Kind is a type of file. Its values are stored.
type Kind uint8

// The kinds.
const (
	File Kind = iota + 1
	Directory
	Symlink
	// Special is a FIFO, a socket or a device.
	Special
)

// Reason says why a checkpoint does not hold an entry's content. Its values are stored.
type Reason uint8

// The reasons.
const (
	Held Reason = iota
	// Rebuildable is a large directory of dependencies or of a build. In format 1 it is anything that is large and ignored.
	Rebuildable
	TooLarge
	Unreadable
	NoRoom
	Hidden
	NotAFile
	Evicted
	// Torn is each file of a database, or all of its directory, that kept changing while it was read.
	Torn
	// DiskFull is a file for which the store's limit has room, and the disk has none.
	DiskFull
	reasonCount
)

func (r Reason) String() string {
	return [...]string{"held", "it can be rebuilt", "too large", "unreadable", "no room in the store", "hidden from the session", "a FIFO, socket or device", "only in the cloud", "it changed while it was read", "no room on the disk"}[r]
}

// Entry is one name in a directory.
type Entry struct {
	Name    string
	Kind    Kind
	Skipped Reason
	// Ignored is true for a directory that git ignores.
	Ignored bool
	status
	// ID names a file's content, or a directory's tree. Target is a symlink's.
	ID     objects.ID
	Target string
}

// status is what lstat says. With it a tree is also the cache for the next checkpoint.
// No process can set ctime, so a change that keeps the size and mtime still shows.
type status struct {
	// Mode has the permission bits alone.
	Mode, UID, GID     uint32
	Size, Mtime, Ctime int64
	Inode              uint64
}

const permissionBits = 0o7777

func entryOf(name string, st *unix.Stat_t) Entry {
	e := Entry{Name: name, Kind: Special, status: status{
		Mode: uint32(st.Mode) & permissionBits, UID: st.Uid, GID: st.Gid, //nolint:unconvert,nolintlint // Mode has 16 bits on macOS.
		Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), Inode: st.Ino,
	}}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		e.Kind = File
	case unix.S_IFDIR:
		e.Kind = Directory
	case unix.S_IFLNK:
		e.Kind = Symlink
	}
	if fileflags.Of(st)&fileflags.Dataless != 0 {
		e.Skipped = Evicted
	}
	return e
}

func (e *Entry) content() objects.Content { return objects.Content{ID: e.ID, Size: e.Size} }

// holds reports whether an entry, which may be nil, is of a kind and has its content in the store.
func (e *Entry) holds(kind Kind) bool { return e != nil && e.Kind == kind && e.Skipped == Held }

func (e *Entry) is(kind Kind) bool { return e != nil && e.Kind == kind }

func (e *Entry) skipped() bool { return e != nil && e.Skipped != Held }

// lacksRoom reports whether an entry, which may be nil, was left out because it did not fit.
func (e *Entry) lacksRoom() bool { return e != nil && (e.Skipped == NoRoom || e.Skipped == DiskFull) }

// same reports whether two entries, which may be nil, are one version. It does not look into directories.
func same(a, b *Entry) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.Kind != b.Kind:
		return false
	case a.Kind == Symlink:
		return a.Target == b.Target
	case a.Kind == Directory:
		return a.Mode == b.Mode
	case a.evicted() || b.evicted():
		return sameEvicted(a, b)
	case a.skipped() || b.skipped():
		return a.status == b.status
	}
	return a.Mode == b.Mode && a.content() == b.content()
}

// tree is the entries of a directory, sorted by name.
type tree []Entry

func (t tree) find(name string) *Entry {
	if i, ok := slices.BinarySearchFunc(t, name, func(e Entry, name string) int { return strings.Compare(e.Name, name) }); ok {
		return &t[i]
	}
	return nil
}

func (t tree) sorted() tree {
	slices.SortFunc(t, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return t
}

// headerSize is that of the part of a stored entry that never varies in length. The name and the symlink's target follow it.
const headerSize = 3 + 3*4 + 4*8 + len(objects.ID{}) + 2*2

func (t tree) encode() []byte {
	data := make([]byte, 0, len(t)*(headerSize+16))
	for i := range t {
		e := &t[i]
		ignored := byte(0)
		if e.Ignored {
			ignored = 1
		}
		data = append(data, byte(e.Kind), byte(e.Skipped), ignored)
		for _, n := range [...]uint32{e.Mode, e.UID, e.GID} {
			data = binary.BigEndian.AppendUint32(data, n)
		}
		for _, n := range [...]uint64{uint64(e.Size), uint64(e.Mtime), uint64(e.Ctime), e.Inode} {
			data = binary.BigEndian.AppendUint64(data, n)
		}
		data = append(data, e.ID[:]...)
		data = binary.BigEndian.AppendUint16(data, uint16(len(e.Name)))
		data = binary.BigEndian.AppendUint16(data, uint16(len(e.Target)))
		data = append(data, e.Name...)
		data = append(data, e.Target...)
	}
	return data
}

var errBadTree = errors.New("a tree is malformed")

// decodeTree refuses a name that could lead out of its directory.
func decodeTree(data []byte) (tree, error) {
	t := make(tree, 0, len(data)/(headerSize+8))
	order := binary.BigEndian
	for len(data) > 0 {
		if len(data) < headerSize {
			return nil, errBadTree
		}
		name, target := int(order.Uint16(data[headerSize-4:])), int(order.Uint16(data[headerSize-2:]))
		if len(data) < headerSize+name+target || data[2] > 1 {
			return nil, errBadTree
		}
		e := Entry{
			Name: string(data[headerSize:][:name]), Target: string(data[headerSize+name:][:target]),
			Kind: Kind(data[0]), Skipped: Reason(data[1]), Ignored: data[2] == 1, ID: objects.ID(data[47:]),
			status: status{
				Mode: order.Uint32(data[3:]), UID: order.Uint32(data[7:]), GID: order.Uint32(data[11:]),
				Size: int64(order.Uint64(data[15:])), Mtime: int64(order.Uint64(data[23:])), Ctime: int64(order.Uint64(data[31:])), Inode: order.Uint64(data[39:]),
			},
		}
		plain := e.Name != "" && e.Name != "." && e.Name != ".." && !strings.ContainsAny(e.Name, "/\x00")
		if !plain || e.Kind < File || e.Kind > Special || e.Skipped >= reasonCount || (len(t) > 0 && t[len(t)-1].Name >= e.Name) {
			return nil, errBadTree
		}
		t = append(t, e)
		data = data[headerSize+name+target:]
	}
	return t, nil
}

// readTree returns nothing for an entry that is not a directory which is held.
func (s *Store) readTree(e *Entry) (tree, error) {
	if !e.holds(Directory) {
		return nil, nil
	}
	data, err := s.objects.Get(e.ID)
	if err != nil {
		return nil, err
	}
	return decodeTree(data)
}
