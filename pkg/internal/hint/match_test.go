package hint

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nd7-dev/nd7/pkg/internal/agent"
)

func on(kind Kind, paths ...string) errorMatch { return errorMatch{Kind: kind, Paths: paths} }

var outputs = map[string]errorMatch{
	"/bin/bash: line 1: /a b/c: Read-only file system":                                                            on(ReadOnly, "/a b/c"),
	"(eval):1: operation not permitted: ../a":                                                                     on(NotPermitted, "../a"),
	"mv: cannot move 'a' to '/b/a': Read-only file system":                                                        {Kind: ReadOnly, Paths: []string{"/b/a", "a"}, Writes: true},
	"touch: cannot touch \"/it's\": Read-only file system":                                                        {Kind: ReadOnly, Paths: []string{"/it's"}, Writes: true},
	"PermissionError: [Errno 1] Operation not permitted: '/a'":                                                    on(NotPermitted, "/a"),
	"java.io.FileNotFoundException: /a (Read-only file system)":                                                   on(ReadOnly, "/a"),
	"fork/exec /usr/bin/curl: permission denied":                                                                  on(Denied, "/usr/bin/curl"),
	"bash: ./s: /usr/bin/env: bad interpreter: Permission denied":                                                 on(Denied, "./s", "/usr/bin/env"),
	"tar: /a/b.tar: Cannot open: Read-only file system":                                                           on(ReadOnly, "/a/b.tar"),
	"Unknown: FileSystem.writeFile (/a (1).txt)":                                                                  on(Unspecified, "/a (1).txt"),
	"Unknown: FileSystem.makeDirectory (/a)":                                                                      {Kind: Unspecified, Paths: []string{"/a"}, Directory: true},
	"apply_patch verification failed: Failed to read file to update: /a":                                          on(Missing, "/a"),
	"Error: Cannot find module '/a b/c'":                                                                          on(Unfound, "/a b/c"),
	"main.go:3:8: a.example/b@v0.0.0: replacement directory ../b does not exist":                                  on(Unfound, "../b"),
	"/bin/sh: 1: /a/b: not found":                                                                                 on(Unfound, "/a/b", "/bin/sh"),
	"Error: spawn curl EACCES":                                                                                    on(Denied, "curl"),
	"error: could not write config file .git/config: Device or resource busy":                                     on(ReadOnly, ".git/config"),
	"error: failed to create directory `/a`\n\nCaused by:\n  Read-only file system (os error 30)":                 {Kind: ReadOnly, Paths: []string{"/a"}, Directory: true, Writes: true},
	"1: Failed to lock table store\n2: Failed to open lock file: /a/lock\n3: Read-only file system (os error 30)": on(ReadOnly, "/a/lock"),
	"Error: cannot save /a\n\nCaused by:\n    0: an I/O error\n    1: Permission denied (os error 13)":            on(Denied, "/a"),
	"[b] ERROR failed to touch file: ~/a\n[b] ERROR Read-only file system (os error 30)":                          on(ReadOnly, "~/a"),
	"   0: \x1b[91mfailed create_dir_all: ~/a\x1b[0m\n   1: \x1b[91mRead-only file system (os error 30)\x1b[0m":   {Kind: ReadOnly, Paths: []string{"~/a"}, Directory: true},
	"rm: /a: Operation not permitted":                                                                             {Kind: NotPermitted, Paths: []string{"/a"}, Remove: true},
	"Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is it running?":                          on(Socket, "/var/run/docker.sock"),
	"curl: (6) Could not resolve host: a.example":                                                                 {Kind: Network, Host: "a.example", Port: 443},
	"ssh: Could not resolve hostname a.example: Name or service not known":                                        {Kind: Network, Host: "a.example", Port: 22},
	"dial tcp [::1]:5432: connect: operation not permitted":                                                       {Kind: Network, Host: "::1", Port: 5432},
	`psql: error: connection to server at "localhost" (::1), port 5432 failed`:                                    {Kind: Network, Host: "localhost", Port: 5432},
	"curl: (56) CONNECT tunnel failed, response 403":                                                              {Kind: Network},
	"Error: listen EPERM: operation not permitted 0.0.0.0:3000":                                                   {Kind: Bind, Port: 3000},
	"listen tcp :8080: bind: operation not permitted":                                                             {Kind: Bind, Port: 8080},
	"Could not connect to Redis at 127.0.0.1:6379: Connection refused":                                            {Kind: Network, Host: "127.0.0.1", Port: 6379},
	"Error 111 connecting to localhost:6379. Connection refused.":                                                 {Kind: Network, Host: "localhost", Port: 6379},
	"Could not connect to Redis at /run/redis.sock: Permission denied":                                            on(Socket, "/run/redis.sock"),
	"fatal: could not read Username for 'https://a.example': No such device or address":                           {Kind: GitLogin, Host: "a.example"},
	"To get started with GitHub CLI, please run:  gh auth login":                                                  {Kind: GHLogin},
	"error: gpg failed to sign the data":                                                                          {Kind: Signing},
	"The config profile (dev) could not be found":                                                                 {Kind: AWSLogin, Profile: "dev"},
	"The connection to the server localhost:8080 was refused - did you specify the right host or port?":           {Kind: KubeLogin},
	"Host key verification failed.":                                                                               {Kind: SSH},
}

func TestFind(t *testing.T) {
	for output, want := range outputs {
		if diff := cmp.Diff([]errorMatch{want}, findErrors("before\n"+output+"\nafter")); diff != "" {
			t.Errorf("%s\n%s", output, diff)
		}
	}
}

func TestTheEndOfLongOutputIsRead(t *testing.T) {
	var output strings.Builder
	for i := 0; output.Len() < 4*agent.MaxOutput; i++ {
		output.WriteString(strings.Repeat("a", i%100+1) + ": No such file or directory\n")
	}
	if got := findErrors(output.String() + "/a: Read-only file system"); len(got) != maxMatches || got[0].Kind != ReadOnly {
		t.Errorf("got %+v", got)
	}
}

func FuzzFind(f *testing.F) {
	for output := range outputs {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		for _, c := range findErrors(output) {
			if len(c.Paths) > 2 || !strings.Contains(colour().ReplaceAllString(output, ""), c.Host) || len(strings.Join(c.Paths, "")) > maxLine {
				t.Errorf("%q gave %+v", output, c)
			}
		}
	})
}
