package forge

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	// dataBand is the channel of a side band that has the report.
	dataBand = 1
)

// update is one command of a push.
type update struct{ from, to, ref string }

func (u update) creates() bool { return strings.Trim(u.from, "0") == "" }
func (u update) deletes() bool { return strings.Trim(u.to, "0") == "" }

// push is all of a request to git-receive-pack that comes before its objects.
type push struct {
	updates               []update
	capabilities, options []string
}

const objectID = `([0-9a-f]{40}|[0-9a-f]{64})`

var (
	updateLine  = lazy.Regexp(`^` + objectID + ` ` + objectID + ` (refs/[^\x00-\x20\x7f~^:?*[\\]{1,250})$`)
	shallowLine = lazy.Regexp(`^shallow ` + objectID + `$`)
)

// readPush is stricter than git, so that no server finds a command or an option that it has not.
func readPush(r io.Reader) (p push, err error) {
	lines, err := readLines(r)
	if err != nil {
		return p, err
	}
	for _, line := range lines {
		if shallowLine().MatchString(line) {
			continue
		}
		if command, capabilities, ok := strings.Cut(line, "\x00"); ok && p.updates == nil {
			line, p.capabilities = command, strings.Fields(capabilities)
		}
		m := updateLine().FindStringSubmatch(line)
		switch {
		case strings.HasPrefix(line, "push-cert"):
			return p, errors.New("nd7 does not read a signed push; add --no-signed")
		case m == nil || ambiguous().MatchString(m[3]) || slices.ContainsFunc(p.capabilities, isOddCapability):
			return p, errors.New("it has a line that is no ref update")
		}
		p.updates = append(p.updates, update{m[1], m[2], m[3]})
	}
	if p.has("push-options") {
		p.options, err = readLines(r)
	}
	return p, err
}

// isOddCapability is true of a word that git would take for push-options, as it does push-options=1.
func isOddCapability(word string) bool {
	return word != "push-options" && strings.Contains(word, "push-options")
}

func (p push) has(capabilities ...string) bool {
	return slices.ContainsFunc(p.capabilities, func(c string) bool { return slices.Contains(capabilities, c) })
}

func (p push) hasSideBand() bool { return p.has("side-band-64k", "side-band") }

// reject returns the report that git shows as "[remote rejected]" beside each ref.
func (p push) reject(text string) *http.Response {
	const longestBand = 900
	if !p.has("report-status", "report-status-v2") {
		return proxy.Forbidden(text)
	}
	report := appendPacket(nil, "unpack ok\n")
	for _, u := range p.updates {
		report = appendPacket(report, "ng "+u.ref+" "+strings.Join(strings.Fields(text), " ")+"\n")
	}
	report = append(report, flushPacket...)
	if p.hasSideBand() {
		var banded []byte
		for part := range slices.Chunk(report, longestBand) {
			banded = appendPacket(banded, string(rune(dataBand))+string(part))
		}
		report = slices.Concat(banded, []byte(flushPacket))
	}
	return proxy.Response(http.StatusOK, "application/x-git-receive-pack-result", report)
}

// watchReport calls a function with each update that the server accepts, before the client can learn of that.
func (p push) watchReport(response *http.Response, accepted func(update)) {
	report := &packetWriter{each: func(line []byte) {
		for _, u := range p.updates {
			if strings.TrimSuffix(string(line), "\n") == "ok "+u.ref {
				accepted(u)
			}
		}
	}}
	watcher := report
	if p.hasSideBand() {
		watcher = &packetWriter{each: func(data []byte) {
			if data[0] == dataBand {
				_, _ = report.Write(data[1:]) // It cannot fail.
			}
		}}
	}
	response.Body = readCloser{io.TeeReader(response.Body, watcher), response.Body}
}

// advertisement is the branches that a server has.
type advertisement struct {
	branches []string
	// head is the default branch, or "".
	head string
}

// readAdvertisement reads the answer to info/refs, and stops at the refs that are sorted after the branches.
func readAdvertisement(r io.Reader) (a advertisement, err error) {
	if service, err := readLines(r); err != nil || len(service) != 1 || !strings.HasPrefix(service[0], "# service=") {
		return a, errors.New("it is not in git's smart protocol")
	}
	for {
		data, err := readPacket(r)
		if data == nil {
			return a, err
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(string(data), "\n"), "\x00")
		for capability := range strings.FieldsSeq(capabilities) {
			if head, ok := strings.CutPrefix(capability, "symref=HEAD:"+branchPrefix); ok {
				a.head = head
			}
		}
		_, ref, _ := strings.Cut(line, " ")
		if name, ok := strings.CutPrefix(ref, branchPrefix); ok {
			a.branches = append(a.branches, name)
		} else if a.branches != nil && ref > branchPrefix {
			return a, nil
		}
	}
}
