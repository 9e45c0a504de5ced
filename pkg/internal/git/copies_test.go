package git

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/rules/redact"
)

func FuzzAConfigWithoutItsSecrets(f *testing.F) {
	f.Add("[remote \"o\"]\n\turl = https://u:p@a.test/a?token=b # c\n[url \"https://u:p@a.test\"]\n\tinsteadOf = a:\n")
	f.Add("[http]\n\textraheader = \"Authorization: Basic a\" ; b\n[a] password = b\\\n c\r\n\ttoken\n")
	f.Add("[credential]\n\thelper = \"!f() { echo \\\"password=a\\\"; \\\n echo password='b'; }; f\"\n")
	f.Fuzz(keepsItsShape)
}

func keepsItsShape(t *testing.T, text string) {
	if _, err := parseConfig([]byte(text)); err != nil {
		return
	}
	shown := Conceal([]byte(text), func(part []byte) []byte { return redact.Redactor{}.Text(redact.Data, part) })
	if _, err := parseConfig(shown); err != nil {
		t.Fatalf("%q became %q: %v", text, shown, err)
	}
	if back, err := Carry(shown, shown, []byte(text)); err != nil || !bytes.Equal(back, []byte(text)) {
		t.Fatalf("%q, shown as %q, came back as %q: %v", text, shown, back, err)
	}
}

func TestARandomConfigStillParsesWithoutItsSecrets(t *testing.T) {
	parts := []string{
		"\npassword = ", "\ntoken=", "\nurl = ", "\n[a \"", "\"]", " password=", "token: ", "https://", "u:p@", "/?key=", "a1b2c3", " --token ",
		"Authorization: Bearer ", "\"", "\"", "'", `\"`, `\\`, "\\\n", " ", " #", ";", "${A_TOKEN:-", "}", "<password>", "</", "{", "[", "\r\n", "curl -u a:",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := "[a]\nb = "
		for range 1 + random.IntN(8) {
			text += parts[random.IntN(len(parts))]
		}
		keepsItsShape(t, text)
	}
}
