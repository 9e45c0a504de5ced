package harness

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/nd7-dev/nd7/pkg/internal/linux/landlock"
	"github.com/nd7-dev/nd7/pkg/linuxbox"
)

func missingKernel() error {
	linuxbox.Init()
	_, err := linuxbox.Probe()
	return err
}

// confine starts the tests in a network and a mount namespace of their own.
func confine(cmd *exec.Cmd, uid int) {
	cmd.Env = append(os.Environ(), phaseVar+"=isolate")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}}
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
}

// isolate sets up the namespaces and executes the tests as the user in whose
// directory it was started. The account's home is a scratch one, so that a
// build without seams can be tested too.
func isolate() error {
	own, err := os.Getwd()
	if err != nil {
		return err
	}
	uid, _ := strconv.Atoi(filepath.Base(own))
	home := filepath.Join(own, "account")
	err = errors.Join(
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""),
		os.Mkdir(home, 0o755), os.Chown(home, uid, -1),
		replace("/etc/passwd", fmt.Sprintf("tester:x:%d:%[1]d::%s:/bin/bash\nroot:x:0:0::%[2]s:/bin/bash\nsshd:x:101:65534::/run/sshd:/bin/false\n", uid, home)),
		replace("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"+PublicHost+" listed.example\n"),
		replace("/etc/resolv.conf", "nameserver 127.0.0.53\n"),
		network())
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	if uid != os.Getuid() {
		err = errors.Join(os.Chown(own, uid, uid), os.Chown(home, uid, uid), syscall.Setgroups(nil), syscall.Setgid(uid), syscall.Setuid(uid))
	}
	err = errors.Join(err, unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0), os.Setenv(phaseVar, "test"))
	if err != nil {
		return err
	}
	return syscall.Exec(os.Args[0], os.Args, os.Environ())
}

func replace(file, content string) error {
	name := filepath.Base(file)
	return errors.Join(os.WriteFile(name, []byte(content), 0o644), unix.Mount(name, file, "", unix.MS_BIND, ""))
}

// Ranges that, inside the tests' network namespace, stand for other machines.
const (
	PublicRange  = "203.0.113.0/24"
	PrivateRange = "10.77.0.0/24"
	PublicV6     = "2001:db8::1"
)

func network() error {
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	err = errors.Join(netlink.LinkSetUp(lo), os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0))
	for _, cidr := range []string{PublicRange, PrivateRange, PublicV6 + "/128"} {
		ip, block, _ := net.ParseCIDR(cidr)
		err = errors.Join(err, netlink.AddrAdd(lo, &netlink.Addr{IPNet: &net.IPNet{IP: ip, Mask: block.Mask}}))
	}
	return err
}

// ABI returns the kernel's Landlock ABI.
func ABI() int {
	abi, _ := landlock.Version() // Main has checked
	return int(abi)
}
