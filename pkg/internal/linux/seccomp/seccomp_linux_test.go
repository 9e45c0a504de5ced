package seccomp

import (
	"encoding/binary"
	"runtime"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	allowed  = unix.SECCOMP_RET_ALLOW
	notified = unix.SECCOMP_RET_USER_NOTIF
)

func errno(e unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(e) }

type args [6]uint64

// evaluate runs an assembled filter in the BPF virtual machine. The machine
// loads big-endian words, as for a packet, while the kernel loads the words of
// seccomp_data in native order. So the struct is laid out as in the kernel, and
// each 32-bit word is then rewritten as big-endian.
func evaluate(t *testing.T, p Program, arch, number uint32, a args) uint32 {
	t.Helper()
	var instructions []bpf.Instruction
	for _, f := range p {
		instructions = append(instructions, bpf.RawInstruction{Op: f.Code, Jt: f.Jt, Jf: f.Jf, K: f.K}.Disassemble())
	}
	vm, err := bpf.NewVM(instructions)
	if err != nil {
		t.Fatal(err)
	}
	data, err := binary.Append(nil, binary.NativeEndian, struct {
		Number, Arch uint32
		IP           uint64
		Args         args
	}{Number: number, Arch: arch, Args: a})
	if err != nil {
		t.Fatal(err)
	}
	for word := range slices.Chunk(data, 4) {
		binary.BigEndian.PutUint32(word, binary.NativeEndian.Uint32(word))
	}
	action, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(action)
}

func TestFilters(t *testing.T) {
	session, ports := Session(Options{}), Session(Options{PortRules: true})
	signals, truncation := NoGroupSignals(), NoTruncation()
	execs, kills := Intercept{Execs: true}.program(), Intercept{GroupSignals: true}.program()
	const term, highBits = uint64(unix.SIGTERM), 1 << 32
	type testCase struct {
		name   string
		filter Program
		number uint32
		args   args
		want   uint32
	}
	cases := []testCase{
		{"read", session, unix.SYS_READ, args{}, allowed},
		{"TIOCSTI", session, unix.SYS_IOCTL, args{0, unix.TIOCSTI}, errno(unix.EPERM)},
		{"TIOCSTI with high bits", session, unix.SYS_IOCTL, args{0, highBits | unix.TIOCSTI}, errno(unix.EPERM)},
		{"TIOCLINUX", session, unix.SYS_IOCTL, args{0, unix.TIOCLINUX}, errno(unix.EPERM)},
		{"another ioctl", session, unix.SYS_IOCTL, args{unix.TIOCSTI, unix.TCGETS}, allowed},
		{"an ioctl numbered like a refused call", session, unix.SYS_IOCTL, args{0, unix.SYS_KEYCTL}, allowed},
		{"keyctl", session, unix.SYS_KEYCTL, args{}, errno(unix.ENOSYS)},
		{"add_key", session, unix.SYS_ADD_KEY, args{}, errno(unix.ENOSYS)},
		{"request_key", session, unix.SYS_REQUEST_KEY, args{}, errno(unix.ENOSYS)},
		{"io_uring", session, unix.SYS_IO_URING_SETUP, args{}, errno(unix.ENOSYS)},
		{"unix socket", session, unix.SYS_SOCKET, args{unix.AF_UNIX}, allowed},
		{"netlink socket", session, unix.SYS_SOCKET, args{unix.AF_NETLINK}, allowed},
		{"raw socket", session, unix.SYS_SOCKET, args{unix.AF_INET6, unix.SOCK_RAW}, allowed},
		{"vsock", session, unix.SYS_SOCKET, args{unix.AF_VSOCK}, errno(unix.EAFNOSUPPORT)},
		{"fast open", session, unix.SYS_SENDTO, args{3: unix.MSG_FASTOPEN}, allowed},

		{"ports: TCP", ports, unix.SYS_SOCKET, args{unix.AF_INET, unix.SOCK_STREAM | unix.SOCK_CLOEXEC}, allowed},
		{"ports: UDP", ports, unix.SYS_SOCKET, args{unix.AF_INET6, unix.SOCK_DGRAM, unix.IPPROTO_UDP}, allowed},
		{"ports: MPTCP", ports, unix.SYS_SOCKET, args{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP}, errno(unix.EPROTONOSUPPORT)},
		{"ports: raw socket", ports, unix.SYS_SOCKET, args{unix.AF_INET, unix.SOCK_RAW}, errno(unix.EPROTONOSUPPORT)},
		{"ports: vsock", ports, unix.SYS_SOCKET, args{unix.AF_VSOCK, unix.SOCK_STREAM}, errno(unix.EAFNOSUPPORT)},
		{"ports: sendto", ports, unix.SYS_SENDTO, args{3: unix.MSG_NOSIGNAL}, allowed},
		{"ports: fast open by sendto", ports, unix.SYS_SENDTO, args{3: unix.MSG_FASTOPEN | unix.MSG_NOSIGNAL}, errno(unix.EOPNOTSUPP)},
		{"ports: fast open by sendmsg", ports, unix.SYS_SENDMSG, args{2: unix.MSG_FASTOPEN}, errno(unix.EOPNOTSUPP)},
		{"ports: fast open by sendmmsg", ports, unix.SYS_SENDMMSG, args{3: unix.MSG_FASTOPEN}, errno(unix.EOPNOTSUPP)},

		{"signals: the group", signals, unix.SYS_KILL, args{0, term}, errno(unix.EPERM)},
		{"signals: the group with high bits", signals, unix.SYS_KILL, args{highBits, term}, errno(unix.EPERM)},
		{"signals: job control", signals, unix.SYS_KILL, args{0, uint64(unix.SIGTSTP)}, allowed},
		{"signals: one process", signals, unix.SYS_KILL, args{7, term}, allowed},

		{"truncation: truncate", truncation, unix.SYS_TRUNCATE, args{}, errno(unix.EACCES)},
		{"truncation: ftruncate", truncation, unix.SYS_FTRUNCATE, args{}, allowed},
		{"truncation: read-only", truncation, unix.SYS_OPENAT, args{2: unix.O_TRUNC | unix.O_CLOEXEC}, errno(unix.EACCES)},
		{"truncation: no access mode", truncation, unix.SYS_OPENAT, args{2: unix.O_TRUNC | unix.O_ACCMODE}, errno(unix.EACCES)},
		{"truncation: for writing", truncation, unix.SYS_OPENAT, args{2: unix.O_TRUNC | unix.O_WRONLY}, allowed},
		{"truncation: plain open", truncation, unix.SYS_OPENAT, args{2: unix.O_RDONLY}, allowed},
		{"truncation: openat2", truncation, unix.SYS_OPENAT2, args{}, errno(unix.ENOSYS)},

		{"execs: execve", execs, unix.SYS_EXECVE, args{}, notified},
		{"execs: execveat", execs, unix.SYS_EXECVEAT, args{}, notified},
		{"execs: kill", execs, unix.SYS_KILL, args{0, term}, allowed},
		{"kills: the group", kills, unix.SYS_KILL, args{0, term}, notified},
		{"kills: one process", kills, unix.SYS_KILL, args{7, term}, allowed},
		{"kills: execve", kills, unix.SYS_EXECVE, args{}, allowed},
	}
	if runtime.GOARCH == "amd64" {
		cases = append(cases, testCase{"truncation: open", truncation, sysOpenAMD64, args{1: unix.O_TRUNC}, errno(unix.EACCES)})
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := evaluate(t, c.filter, nativeArch(), c.number, c.args); got != c.want {
				t.Errorf("action %#x, want %#x", got, c.want)
			}
			if got := evaluate(t, c.filter, unix.AUDIT_ARCH_I386, c.number, c.args); got != errno(unix.ENOSYS) {
				t.Errorf("action %#x for another architecture, want ENOSYS", got)
			}
			if got := evaluate(t, c.filter, nativeArch(), c.number|x32Bit, c.args); got != errno(unix.ENOSYS) {
				t.Errorf("action %#x for x32, want ENOSYS", got)
			}
		})
	}
}

func TestAJumpThatDoesNotFitIsNotTruncated(t *testing.T) {
	for name, build := range map[string]func(){
		"a long block": func() { when(bpf.JumpEqual, 0, slices.Repeat(allow(), 256)) },
		"many values":  func() { ifIn(allow(), make([]uint32, 257)...) },
		"many rules":   func() { assemble(slices.Repeat([]block{onSyscall(1)}, 128)...) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("the filter was built")
				}
			}()
			build()
		})
	}
}
