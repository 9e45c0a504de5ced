// Package gnupg makes a GnuPG home directory that holds no secret. It has the
// user's public keys, and sends gpg to the agent's extra socket, on which the
// agent signs and decrypts but refuses to export or change a key.
package gnupg

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/tool"
)

const (
	timeout     = 30 * time.Second
	maxFileSize = 64 << 20
)

// User is the user's own GnuPG, outside the sandbox.
type User struct {
	// GPG and GPGConf are the paths of the programs, which run in Dir with Env.
	GPG, GPGConf string
	Dir          string
	Env          []string
}

// Paths says where the user's GnuPG keeps things.
type Paths struct{ Home, ExtraSocket string }

func (u User) run(program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := tool.Command(ctx, u.Env, program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = u.Dir, &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

// Locate asks gpgconf for the paths.
func (u User) Locate() (Paths, error) {
	out, err := u.run(u.GPGConf, "--list-dirs")
	if err != nil {
		return Paths{}, err
	}
	return parsePaths(string(out))
}

func parsePaths(listing string) (Paths, error) {
	values := map[string]string{}
	for line := range strings.Lines(listing) {
		name, escaped, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		if value, err := url.PathUnescape(escaped); err == nil {
			values[name] = value
		}
	}
	p := Paths{Home: values["homedir"], ExtraSocket: values["agent-extra-socket"]}
	if !filepath.IsAbs(p.Home) || !filepath.IsAbs(p.ExtraSocket) {
		return Paths{}, errors.New("gpgconf --list-dirs names no home directory, or no extra socket")
	}
	return p, nil
}

// Prepare starts the user's agent, and fills the directory home. Other sessions may be reading it.
func (u User) Prepare(p Paths, home string) error {
	if _, err := os.Stat(p.Home); err != nil {
		return fmt.Errorf("there are no keys to sign with: %w", err)
	}
	if _, err := u.run(u.GPGConf, "--launch", "gpg-agent"); err != nil {
		return err
	}
	// An export is a valid keyring, whichever format the user's own has.
	keys, err := u.run(u.GPG, "--batch", "--no-armor", "--output", "-", "--export")
	if err != nil {
		return err
	}
	files := map[string][]byte{"pubring.gpg": keys, "S.gpg-agent": []byte("%Assuan%\nsocket=" + p.ExtraSocket + "\n")}
	for _, name := range []string{"gpg.conf", "trustdb.gpg"} {
		data, err := safefile.Read(filepath.Join(p.Home, name), maxFileSize)
		if err == nil {
			files[name] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	files["gpg.conf"] = []byte(options(string(files["gpg.conf"])))
	return writeAll(home, files)
}

// keptOptions choose the key and the form of a signature. Others may hold a passphrase or a key server's login.
var keptOptions = []string{"default-key", "local-user", "digest-algo", "personal-digest-preferences", "trust-model", "trusted-key", "keyid-format"}

// readOnlyOptions let gpg work in a directory that it cannot write.
const readOnlyOptions = "no-autostart\nlock-never\nno-auto-check-trustdb\nno-random-seed-file\n"

// options returns the session's gpg.conf, given the user's.
func options(users string) string {
	var text strings.Builder
	text.WriteString(readOnlyOptions)
	for line := range strings.Lines(users) {
		if words := strings.Fields(line); len(words) > 0 && slices.Contains(keptOptions, words[0]) {
			text.WriteString(strings.TrimSpace(line) + "\n")
		}
	}
	return text.String()
}

// writeAll replaces each file by a rename, which follows no symlink and shows no reader half a file.
func writeAll(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := safefile.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }() // Each file has been written and closed by then.
	for name, data := range files {
		temp := "." + rand.Text()
		err := root.WriteFile(temp, data, 0o600)
		if err == nil {
			err = root.Rename(temp, name)
		}
		if err != nil {
			_ = root.Remove(temp) // It may not have been made.
			return err
		}
	}
	return nil
}
