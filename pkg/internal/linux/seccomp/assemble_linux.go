package seccomp

import (
	"fmt"
	"math"
	"runtime"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// block is a run of instructions that either returns or falls through to the next block.
type block []bpf.Instruction

// Offsets into struct seccomp_data.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

// x32Bit is set in the system call numbers of the x32 ABI.
const x32Bit = 0x40000000

func load(offset uint32) block { return block{bpf.LoadAbsolute{Off: offset, Size: 4}} }

// loadArg loads the low half of an argument, which is all that the kernel reads
// of an int. Both architectures are little-endian, so that half comes first.
func loadArg(i int) block { return load(uint32(argsOffset + 8*i)) }

func ret(action uint32) block { return block{bpf.RetConstant{Val: action}} }

func allow() block { return ret(unix.SECCOMP_RET_ALLOW) }

func refuse(errno unix.Errno) block { return ret(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// jumpOffset converts a distance to the 8 bits that a conditional jump has. It
// panics if the distance does not fit, because a truncated jump would make a
// valid filter with another meaning. No filter depends on input, so the unit
// tests reach any such panic.
func jumpOffset(n int) uint8 {
	if n > math.MaxUint8 {
		panic(fmt.Sprintf("seccomp: a conditional jump cannot skip %d instructions", n))
	}
	return uint8(n)
}

// when runs then if the loaded word passes the test, and skips it otherwise.
func when(test bpf.JumpTest, value uint32, then block) block {
	return append(block{bpf.JumpIf{Cond: test, Val: value, SkipFalse: jumpOffset(len(then))}}, then...)
}

// ifIn runs then if the loaded word is one of the values.
func ifIn(then block, values ...uint32) block {
	last := len(values) - 1
	var b block
	for i, v := range values[:last] {
		b = append(b, bpf.JumpIf{Cond: bpf.JumpEqual, Val: v, SkipTrue: jumpOffset(last - i)})
	}
	return append(b, when(bpf.JumpEqual, values[last], then)...)
}

// ifArgIn runs then if argument i is one of the values.
func ifArgIn(i int, then block, values ...uint32) block {
	return slices.Concat(loadArg(i), ifIn(then, values...))
}

// ifMaskedArgIn runs then if the bits of argument i that are in mask equal one of the values.
func ifMaskedArgIn(i int, mask uint32, then block, values ...uint32) block {
	return slices.Concat(loadArg(i), block{bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: mask}}, ifIn(then, values...))
}

// ifArgHas runs then if argument i has any of the bits set.
func ifArgHas(i int, bits uint32, then block) block {
	return slices.Concat(loadArg(i), when(bpf.JumpBitsSet, bits, then))
}

// onSyscall runs the checks for one system call, and allows the call if none of them returns.
func onSyscall(number uint32, checks ...block) block {
	return when(bpf.JumpEqual, number, append(slices.Concat(checks...), allow()...))
}

// nativeArch returns this program's AUDIT_ARCH value. On an unsupported
// architecture it returns 0, so that a filter refuses every call.
func nativeArch() uint32 {
	switch runtime.GOARCH {
	case "amd64":
		return unix.AUDIT_ARCH_X86_64
	case "arm64":
		return unix.AUDIT_ARCH_AARCH64
	}
	return 0
}

// assemble builds a filter that applies the rules and allows other calls. It
// refuses every call made through another ABI, whose numbers mean other things.
func assemble(rules ...block) Program {
	native := slices.Concat(
		load(numberOffset),
		when(bpf.JumpGreaterOrEqual, x32Bit, refuse(unix.ENOSYS)),
		slices.Concat(rules...),
		allow())
	raw, err := bpf.Assemble(slices.Concat(load(archOffset), when(bpf.JumpEqual, nativeArch(), native), refuse(unix.ENOSYS)))
	if err != nil {
		panic("seccomp: " + err.Error())
	}
	p := make(Program, len(raw))
	for i, r := range raw {
		p[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	return p
}
