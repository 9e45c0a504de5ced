package gemini

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

const (
	id       = "01234567-89ab-cdef-0123-456789abcdef"
	question = `{"sessionId":"` + id + `"}` + "\n" + `{"id":"1","type":"user"}` + "\n"
	answered = question + `{"id":"2","type":"gemini"}` + "\n"
)

func idOf(t *testing.T, transcript string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "session")
	if err := os.WriteFile(name, []byte(transcript), 0o600); err != nil {
		t.Fatal(err)
	}
	return readID(name)
}

func TestOnlyAnAnsweredTranscriptIsResumed(t *testing.T) {
	for transcript, want := range map[string]string{
		answered:                       id,
		answered + `{"id":"3","ty`:     id,
		question:                       "",
		answered + `{"$rewindTo":"1"}`: "",
	} {
		if got := idOf(t, transcript); got != want {
			t.Errorf("%q has the ID %q, want %q", transcript, got, want)
		}
	}
}

func FuzzATranscriptGivesOnlyAUUID(f *testing.F) {
	f.Add(strings.Replace(answered, id, "--yolo", 1))
	f.Add(answered + `{"$rewindTo":"9"}`)
	f.Fuzz(func(t *testing.T, transcript string) {
		if got := idOf(t, transcript); got != "" && agent.UUID(got) != got {
			t.Errorf("the ID is %q", got)
		}
	})
}

func FuzzUnwrapReturnsTheCommand(f *testing.F) {
	f.Add("echo a\n)\necho b")
	f.Fuzz(func(t *testing.T, command string) {
		script := "shopt -u promptvars; _bgpids_file=/f\n(\n  trap 'jobs' EXIT\n" + command + "\n)\n__code=$?\nexit $__code"
		if got := unwrap(script); got != command {
			t.Errorf("%q became %q", command, got)
		}
	})
}
