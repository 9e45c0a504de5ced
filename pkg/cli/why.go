package cli

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nd7-dev/nd7/pkg/internal/backend"
	"github.com/nd7-dev/nd7/pkg/internal/hint"
	"github.com/nd7-dev/nd7/pkg/internal/rules/compile"
	"github.com/nd7-dev/nd7/pkg/internal/rules/grant"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
	"github.com/nd7-dev/nd7/pkg/internal/ui"
	"github.com/nd7-dev/nd7/pkg/policy"
)

var whyOps = []string{"read", "write", "exec", "connect", "listen"}

type whyOptions struct {
	policyFlags
	session sessionFlag
}

func newWhy(s Streams) *cobra.Command {
	var o whyOptions
	cmd := &cobra.Command{
		Use:   "why read|write|exec|connect|listen TARGET",
		Short: "Say whether something is allowed, by which rule, and what would change that",
		Long: `Say whether a session's shell commands can do something, by which rule, whether Write and
Edit get the same answer, and the narrowest nd7 allow that changes it. With no session
running here, or with any of nd7 run's flags, answer for the one that nd7 run would start here.

connect takes what --connect does, a bare host or a URL, and exec also takes a name on PATH.
End a path with / if it is to be a directory.

It exits 0 if allowed, 1 if refused, and 2 if it cannot answer.`,
		Example:   "  nd7 why write ~/data/out.csv\n  nd7 why connect github.com:22\n  nd7 why exec curl",
		ValidArgs: whyOps,
		RunE:      s.outside(codeUsage, o.run),
	}
	o.add(cmd)
	o.session.add(cmd.Flags())
	return cmd
}

func (o *whyOptions) run(w world, args []string) error {
	if len(args) != 2 || !slices.Contains(whyOps, args[0]) || args[1] == "" {
		return usagef("name one of %s, and a target, as in `nd7 why write ~/data`", strings.Join(whyOps, ", "))
	}
	p, record, err := w.policy(o.session, &o.policyFlags)
	if err != nil {
		return err
	}
	w = w.of(p)
	a, err := w.attempt(policy.Op(args[0]), args[1])
	if err != nil {
		return err
	}
	v := verdict{Explainer: hint.For(w.Machine, p), routed: true, out: w.Out}
	if record != nil {
		v.pid = record.PID
		v.routed = record.Routed
	}
	if !v.print(a) {
		return exitError{code: codeFailed}
	}
	return nil
}

func (w world) attempt(op policy.Op, target string) (hint.Attempt, error) {
	switch u, err := url.Parse(target); {
	case op == policy.OpConnect && err == nil && u.Hostname() != "":
		target = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "ssh": "22"}[u.Scheme], "443"))
	case op == policy.OpConnect && !strings.ContainsAny(target, ":/") && strings.Trim(target, "0123456789-") != "":
		target += ":443"
	case op == policy.OpExec:
		target = w.Program(target)
		if !strings.Contains(target, "/") {
			return hint.Attempt{}, fmt.Errorf("%s is not on PATH", target)
		}
	}
	r, err := grant.Grant{Kind: grant.ForOp(op), Value: target}.Rule()
	if r.Path != "" {
		r.Path = w.Real(r.Path)
	}
	a := hint.Attempt{Action: grant.Action(r), Directory: strings.HasSuffix(target, "/")}
	info, statErr := os.Stat(r.Path)
	a.Action.Directory = (statErr == nil && info.IsDir()) || (statErr != nil && a.Directory)
	return a, err
}

// verdict prints the answer for a session, or with pid 0 for the next one.
type verdict struct {
	hint.Explainer
	pid int
	// routed is false if the program does not send its commands through nd7-exec.
	routed bool
	out    io.Writer
}

func (v verdict) line(label, format string, args ...any) {
	fmt.Fprintf(v.out, "%-8s %s\n", label+":", ui.Escape(fmt.Sprintf(format, args...)))
}

func (v verdict) print(a hint.Attempt) bool {
	words := map[bool]string{true: "allowed", false: "refused"}
	d, floor := v.Decide(policy.Command, a.Action), v.Decide(policy.Floor, a.Action)
	who := fmt.Sprintf("session %d", v.pid)
	if v.pid == 0 {
		who = "a session started here"
	}
	v.line(words[d.Allowed], "%s %s, for %s", hint.Verb(a.Op), a.Target(), who)
	v.line("because", "%s", d.Reason)
	if d.Rule.Kind != "" {
		v.line("rule", "%s (%s)", d.Rule, d.Rule.Source)
	} else {
		v.line("rule", "none names it, so the default holds (%s)", policy.FromCore)
	}
	switch {
	case !v.routed && d.Allowed != floor.Allowed:
		v.line("program", "the session's program is %s: a live grant reaches only commands that it starts with `nd7-exec -c`", words[floor.Allowed])
	case !v.routed:
		v.line("program", "the session's program gets the same answer")
	case d.Allowed == floor.Allowed:
		v.line("tools", "Write, Edit and MCP servers get the same answer")
	default:
		v.line("tools", "Write, Edit and MCP servers are %s: a live grant reaches only Bash, unless you add --restart", words[floor.Allowed])
	}
	if !d.Allowed && a.Op == policy.OpWrite && slices.Contains(compile.CopiedGitConfigs(v.Policy), a.Path) {
		v.line("copy", "writes succeed, but go to a private copy; nd7 saves only harmless keys in this file, such as your identity, and holds the rest until you say yes")
	}
	inCopy := func(dir string) bool { return v.System.Within(a.Path, dir) }
	if !d.Allowed && a.Op == policy.OpWrite && slices.ContainsFunc(compile.CopiedHookDirs(v.Policy), inCopy) {
		v.line("copy", "writes succeed, but go to a private copy; nd7 holds each change until you say yes")
	}
	if cache, _ := v.CacheFor(v.Policy, a.Path); !d.Allowed && a.Op == policy.OpWrite && cache != "" && v.Policy.Layer != "" && !backend.For(v.Policy).Mounts {
		v.line("layer", "a tool with a variable for this cache writes in %s instead; a grant shares yours", v.Policy.Layer)
	}
	if !d.Allowed && v.canBeCreated(a.Action) {
		v.line("missing", "Linux cannot keep a missing path from being created, so the rule holds from the moment that it exists")
	}
	if !d.Allowed {
		v.remedy(a)
	}
	return d.Allowed
}

// canBeCreated reports whether a write that the policy refuses would succeed, because there is nothing to mount on yet.
func (v verdict) canBeCreated(a policy.Action) bool {
	_, missing := os.Lstat(a.Path)
	inDir := policy.Action{Op: policy.OpWrite, Path: filepath.Dir(a.Path), Directory: true}
	return a.Op == policy.OpWrite && missing != nil && !backend.For(v.Policy).ProtectsMissing && v.Decide(policy.Command, inDir).Allowed
}

func (v verdict) remedy(a hint.Attempt) {
	r := v.Remedy(a)
	if len(r.Grants) == 0 {
		v.line("fix", "nothing can change this: %s", cmp.Or(r.Warning, "no flag, preset or grant opens it"))
		return
	}
	v.line("fix", "%s", r.Command(v.pid))
	if r.Warning != "" {
		v.line("warning", "%s", r.Warning)
	}
	if other := v.Suggest(a); len(other.Grants) > 0 && !slices.Equal(other.Grants, r.Grants) {
		v.line("or", "%s  # %s", other.Command(v.pid), other.Warning)
	}
	if v.pid == 0 {
		v.line("note", "that is for a running session; add --save to keep it, or give nd7 run %s", shellword.Join(grant.Flags(r.Grants...)...))
	}
}
