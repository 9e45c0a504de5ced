package proc

import "testing"

// A process chooses its own name, and must not be able to choose its parent with it.
func FuzzStat(f *testing.F) {
	f.Add("bash")
	f.Add("a) S 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 (\n")
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = parseStat(9, []byte(name))
		got, err := parseStat(9, []byte("9 ("+name+") S 7 9 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 1234 0 0\n"))
		if err != nil || got != (Info{PID: 9, Parent: 7, Start: 1234}) {
			t.Errorf("%q gave %+v, %v", name, got, err)
		}
	})
}
