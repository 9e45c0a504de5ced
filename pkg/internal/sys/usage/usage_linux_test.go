package usage

import (
	"testing"
	"time"
)

func FuzzAProcessCannotChangeItsFiguresByItsName(f *testing.F) {
	f.Add("a) S 1 2 (b")
	f.Fuzz(func(t *testing.T, name string) {
		parseStat(name)
		if got, cpu := parseStat("7 (" + name + ") S 1 7 7 0 -1 0 0 0 0 0 100 20 3 0 20 0"); got != name || cpu != 1230*time.Millisecond {
			t.Errorf("%q is read as %q with %v", name, got, cpu)
		}
		if got := sumSizes(name+"\nRssAnon:\t 2 kB\nRssFile: 5 kB\n", "RssAnon"); got < 2<<10 {
			t.Errorf("the sum is %d", got)
		}
	})
}
