package landlock

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/sys/seam"
)

// Version returns the kernel's ABI, or why nd7 cannot use it.
func Version() (ABI, error) {
	v, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	abi := ABI(v)
	if limit := ABI(seam.Get().MaxABI); limit != 0 {
		abi = min(abi, limit)
	}
	switch {
	case errno == unix.EOPNOTSUPP:
		return 0, errors.New("this kernel has Landlock switched off: add landlock to its lsm= boot option")
	case errno != 0:
		return 0, fmt.Errorf("this kernel has no Landlock (%w): nd7 needs Linux 5.19 or later", errno)
	case abi < Minimum:
		return 0, fmt.Errorf("this kernel has Landlock ABI %d: nd7 needs ABI %d, from Linux 5.19", abi, Minimum)
	}
	return abi, nil
}

// Rights is a set of rights on files.
type Rights uint64

// The rights, grouped as nd7 grants them.
const (
	Execute  Rights = unix.LANDLOCK_ACCESS_FS_EXECUTE
	ReadFile Rights = unix.LANDLOCK_ACCESS_FS_READ_FILE
	Connect  Rights = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	// Overwrite changes the content of a file that exists.
	Overwrite Rights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	// Write allows every kind of change, and connecting to unix sockets.
	Write = Overwrite | Connect | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
		unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK

	onFiles = Execute | ReadFile | Connect | Overwrite
)

// PortRights is a set of rights on ports.
type PortRights uint64

// The rights on ports.
const (
	BindTCP    PortRights = unix.LANDLOCK_ACCESS_NET_BIND_TCP
	ConnectTCP PortRights = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	SendUDP    PortRights = unix.LANDLOCK_ACCESS_NET_CONNECT_SEND_UDP
)

// Scopes is a set of kinds of IPC that a Landlock domain can use only with
// itself and its nested domains.
type Scopes uint64

// The scopes.
const (
	Signals         Scopes = unix.LANDLOCK_SCOPE_SIGNAL
	AbstractSockets Scopes = unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
)

func (abi ABI) supported(r Rights, p PortRights, s Scopes) (Rights, PortRights, Scopes) {
	if abi < HasScopes {
		s = 0
	}
	if abi < HasTruncate {
		r &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi < HasTCP {
		p = 0
	}
	if abi < HasSockets {
		r &^= Connect
	}
	if abi < HasUDP {
		p &^= SendUDP
	}
	return r, p, s
}

// Ruleset refuses the rights that it handles, except where it has a rule.
type Ruleset struct {
	FD    int
	files Rights
	ports PortRights
}

// New returns a ruleset that handles those of the rights that the ABI supports.
// The caller must compensate for the others, or warn the user.
func (abi ABI) New(files Rights, ports PortRights, scopes Scopes) (*Ruleset, error) {
	files, ports, scopes = abi.supported(files, ports, scopes)
	attr := unix.LandlockRulesetAttr{Handled_access_fs: uint64(files), Handled_access_net: uint64(ports), Scoped: uint64(scopes)}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("cannot make a Landlock ruleset: %w", errno)
	}
	return &Ruleset{FD: int(fd), files: files, ports: ports}, nil
}

// Close releases the ruleset. Processes that applied it stay confined.
func (r *Ruleset) Close() { _ = unix.Close(r.FD) }

// Allow grants rights on an open file, or on all below an open directory.
func (r *Ruleset) Allow(fd int, rights Rights) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	rights &= r.files
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= onFiles
	}
	if rights == 0 || st.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil
	}
	return r.add(unix.LANDLOCK_RULE_PATH_BENEATH, unsafe.Pointer(&unix.LandlockPathBeneathAttr{Allowed_access: uint64(rights), Parent_fd: int32(fd)}))
}

// AllowAndClose is Allow for a descriptor that has no other use.
func (r *Ruleset) AllowAndClose(fd int, rights Rights) error {
	defer unix.Close(fd)
	return r.Allow(fd, rights)
}

// AllowPort grants rights on a port, whatever the address.
func (r *Ruleset) AllowPort(port uint16, rights PortRights) error {
	const ruleNetPort = 2
	rights &= r.ports
	if rights == 0 {
		return nil
	}
	return r.add(ruleNetPort, unsafe.Pointer(&[2]uint64{uint64(rights), uint64(port)}))
}

func (r *Ruleset) add(kind uintptr, attr unsafe.Pointer) error {
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r.FD), kind, uintptr(attr), 0, 0, 0); errno != 0 {
		return fmt.Errorf("cannot add a Landlock rule: %w", errno)
	}
	return nil
}

// RestrictScopes keeps the calling thread and its future descendants from
// signalling other processes or connecting to their abstract sockets. The thread
// cannot mount anything afterwards.
func (abi ABI) RestrictScopes() error {
	if abi < HasScopes {
		return nil
	}
	// Any layer refuses renames across directories unless it allows them.
	set, err := abi.New(unix.LANDLOCK_ACCESS_FS_REFER, 0, Signals|AbstractSockets)
	if err != nil {
		return err
	}
	defer set.Close()
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(set.AllowAndClose(root, Write), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	}
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(set.FD), 0, 0); errno != 0 {
		return fmt.Errorf("cannot apply Landlock: %w", errno)
	}
	return nil
}
