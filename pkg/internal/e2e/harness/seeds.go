package harness

import (
	"fmt"
	"os"
	"testing"
)

// EachSeed runs a subtest for each of some seeds, or for each that ND7_TEST_SEEDS asks for, as FIRST-LAST.
func EachSeed(t *testing.T, seeds []uint64, test func(t *testing.T, seed uint64)) {
	t.Helper()
	if asked := os.Getenv("ND7_TEST_SEEDS"); asked != "" {
		var first, last uint64
		if _, err := fmt.Sscanf(asked, "%d-%d", &first, &last); err != nil {
			t.Fatalf("ND7_TEST_SEEDS: %v", err)
		}
		seeds = nil
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, seed) })
	}
}
