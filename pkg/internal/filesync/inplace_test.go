package filesync

import (
	"os"
	"strings"
	"testing"
)

func TestAWriteInPlaceLosesNothing(t *testing.T) {
	for _, side := range []string{"copy", "real"} {
		t.Run(side, func(t *testing.T) {
			c := newCopy(t, `{"a":1,"undone":1}`)
			written, other := c.Private, c.Real
			if side == "real" {
				written, other = other, written
			}
			must(t, os.WriteFile(other, []byte(`{"a":1,"undone":1,"c":3}`), 0o600))
			f, err := os.Create(written)
			must(t, err)
			_ = c.Sync() // It may ask for another try.
			_, err = f.WriteString(`{"a":2,"undone":1}`)
			must(t, err)
			must(t, f.Close())
			must(t, c.Sync())
			holds(t, c.Real, `{"a":2,"undone":1,"c":3}`)
		})
	}
}

func TestADeeplyNestedCopyStaysSmall(t *testing.T) {
	const depth = 9000
	private := `{"a":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}"
	got, err := AllJSON([]byte("{}"), []byte(private), []byte("{}"))
	if err != nil || string(got.Real) != private {
		t.Errorf("%d bytes became %d: %v", len(private), len(got.Real), err)
	}
}
