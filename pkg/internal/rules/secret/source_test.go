package secret

import "testing"

func TestAToolIgnoresXcrunsCache(t *testing.T) {
	from := Sources{Env: []string{"xcrun_nocache=0"}}
	if got, err := from.runConfigured("echo $xcrun_nocache"); got != "1" {
		t.Errorf("the variable is %q: %v", got, err)
	}
}
