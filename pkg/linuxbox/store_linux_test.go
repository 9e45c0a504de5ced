package linuxbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
	"github.com/nd7-dev/nd7/pkg/session"
)

func TestMain(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

func TestNewRefusesAWritableStore(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	for _, dir := range []string{"project/state/store", "project/sub", "safe/store"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(top, dir), 0o700))
	}
	for name, target := range map[string]string{
		"into-project": top + "/project/state",
		"to-safe":      "safe",
		"project/out":  "../safe",
		"chain":        "project/out",
		"detour":       "project/sub/../../safe",
	} {
		err = errors.Join(err, os.Symlink(target, filepath.Join(top, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	rule := func(kind policy.Kind, name string) []policy.Rule {
		return []policy.Rule{{Kind: kind, Path: filepath.Join(top, name)}}
	}
	for _, c := range []struct {
		name, store   string
		rules, grants []policy.Rule
		reduced       bool
		// cause is the path that the error blames. If it is empty, the store
		// is accepted and resolves to real.
		cause, real string
	}{
		{name: "read-only", store: "safe/store", real: "safe/store"},
		{name: "sealed in the project", store: "project/state/store", rules: rule(policy.Seal, "project/state/store"), real: "project/state/store"},
		{name: "in a private directory", store: "safe/store", rules: rule(policy.Private, "safe"), real: "safe/store"},
		{name: "behind a read-only symlink", store: "to-safe/store", real: "safe/store"},
		{name: "behind a frozen symlink", store: "project/out/store", rules: rule(policy.Freeze, "project/out"), real: "safe/store"},
		{name: "in the project", store: "project/state/store", cause: "project/state/store"},
		{name: "under a live grant", store: "safe/store", grants: rule(policy.Write, "safe"), cause: "safe/store"},
		{name: "with a writable record", store: "safe/store", rules: rule(policy.Write, "safe/store/1/record.json"), cause: "safe/store/1/record.json"},
		{name: "protected without mounts", store: "project/state/store", rules: rule(policy.Protect, "project/state"), reduced: true, cause: "project/state/store"},
		{name: "a symlink into the project", store: "into-project/store", cause: "project/state/store"},
		{name: "a symlink in the project", store: "project/out/store", cause: "project/out"},
		{name: "a chain through the project", store: "chain/store", cause: "project/out"},
		{name: "a target through the project", store: "detour/store", cause: "project/sub"},
	} {
		t.Run(c.name, func(t *testing.T) {
			store := session.Store{Dir: filepath.Join(top, c.store)}
			p := policy.Policy{
				System: policy.Linux, Project: top + "/project", Reduced: c.reduced,
				Rules: append(rule(policy.Write, "project"), c.rules...), Grants: c.grants,
			}
			if c.cause == "" {
				got, err := checkStore(store.Dir, &p)
				if want := filepath.Join(top, c.real); err != nil || got != want {
					t.Errorf("got %q and %v, want %q", got, err, want)
				}
				return
			}
			s, err := New(Config{Store: store, Record: &session.Record{PID: os.Getpid(), Policy: p}})
			if err == nil {
				s.Close()
				t.Fatal("the store was accepted")
			}
			_, reason, _ := strings.Cut(err.Error(), "because")
			if !errors.Is(err, ErrWritableStore) || !strings.Contains(reason, filepath.Join(top, c.cause)) {
				t.Errorf("got %v, want ErrWritableStore because of %s", err, c.cause)
			}
		})
	}
}
