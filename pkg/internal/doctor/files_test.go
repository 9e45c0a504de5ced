package doctor

import (
	"errors"
	"os"
	"testing"

	"github.com/nd7-dev/nd7/pkg/policy"
)

func TestTheGitBehindTheShimIsXcruns(t *testing.T) {
	var d Doctor
	developer := d.Real(t.TempDir())
	if err := errors.Join(os.MkdirAll(developer+"/usr/bin", 0o700), os.WriteFile(developer+"/usr/bin/git", nil, 0o700)); err != nil {
		t.Fatal(err)
	}
	d.System, d.Env = policy.Darwin, d.Env.With("DEVELOPER_DIR", developer)
	for found, want := range map[string]Status{developer + "/usr/bin/git": OK, "/elsewhere/git": Warn} {
		d.Tools = answers{"xcrun": found}
		if got := d.shims(); got.Status != want {
			t.Errorf("with %s: %+v", found, got)
		}
	}
}
