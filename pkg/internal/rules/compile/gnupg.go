package compile

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/nd7-dev/nd7/pkg/internal/rules/gnupg"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// gnupg returns the grant of gpg-agent's restricted socket. For a session that is
// about to start, it also starts the agent and fills the home directory that gpg has inside.
func (b *builder) gnupg(source policy.Source) ([]policy.Rule, error) {
	user := gnupg.User{Env: b.Machine.Env, Dir: b.Dir, GPG: b.Program("gpg"), GPGConf: b.Program("gpgconf")}
	for _, program := range []string{user.GPG, user.GPGConf} {
		if !filepath.IsAbs(program) {
			return nil, fmt.Errorf("%s is not on PATH", program)
		}
		// These run outside the sandbox, so they must not be an earlier session's work.
		to := b.resolve(program)
		for _, path := range append(to.links, to.real) {
			if b.Policy.Access(policy.Floor, path) == policy.Writable {
				return nil, fmt.Errorf("nd7 does not run %s, because the session can write it", path)
			}
		}
	}
	dirs, err := user.Locate()
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("nd7-gnupg-%.4x", sha256.Sum256([]byte(dirs.Home)))
	home := filepath.Join(b.Real(b.firstPath("$CACHE")), name)
	if b.Real(home) != home {
		return nil, fmt.Errorf("%s is a symlink, and should be a directory of nd7's: remove it", home)
	}
	b.guard(policy.Rule{Kind: policy.Protect, Path: home, Source: source})
	b.show(home)
	b.Result.Env = b.Result.Env.With("GNUPGHOME", home)
	socket := policy.Rule{Kind: policy.Connect, Path: b.Real(dirs.ExtraSocket), Source: source}
	if b.options.Program == "" {
		return []policy.Rule{socket}, nil
	}
	dirs.ExtraSocket = socket.Path
	if err := user.Prepare(dirs, home); err != nil {
		return nil, err
	}
	return b.presetGrant(socket), nil
}
