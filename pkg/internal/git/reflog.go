package git

import (
	"fmt"
	"strconv"
	"strings"
)

// LogEntry is one change in a reflog. It is the same in either format.
type LogEntry struct {
	// Old and New are IDs, with zeros for no object. Who is "name <email>".
	Old, New, Who string
	Time          int64
	// Zone has hours and minutes as decimal digits: -130 is 90 minutes west.
	Zone    int16
	Message string
}

type logRecord struct {
	LogEntry
	// updateIndex identifies a record among those of its ref in a reftable.
	updateIndex uint64
}

// Logs returns the entries of each log that has any, oldest first. The logs are read once, when first needed.
func (s *RefStore) Logs() (map[string][]LogEntry, error) {
	stored, err := s.logs()
	logs := map[string][]LogEntry{}
	for name, records := range stored {
		for _, r := range records {
			if !r.isMarker() && ValidRefName(name) {
				logs[name] = append(logs[name], r.LogEntry)
			}
		}
	}
	return logs, err
}

// isMarker is true of the record by which a reftable says that a log exists.
func (e LogEntry) isMarker() bool { return isNull(e.Old) && isNull(e.New) }

func (e LogEntry) line() string {
	line := fmt.Sprintf("%s %s %s %d %+05d", e.Old, e.New, e.Who, e.Time, e.Zone)
	if e.Message != "" {
		line += "\t" + e.Message
	}
	return line + "\n"
}

// parseLogLine reports false for a line that git would skip.
func parseLogLine(line string) (e LogEntry, ok bool) {
	line, ended := strings.CutSuffix(line, "\n")
	e.Old, line, _ = strings.Cut(line, " ")
	e.New, line, _ = strings.Cut(line, " ")
	who, rest, _ := strings.Cut(line, "> ")
	when, message, _ := strings.Cut(rest, "\t")
	seconds, zone, _ := strings.Cut(when, " ")
	time, err1 := strconv.ParseUint(seconds, 10, maxNumberBits)
	offset, err2 := strconv.ParseInt(zone, 10, 16)
	e.Who, e.Time, e.Zone, e.Message = line[:min(len(who)+1, len(line))], int64(time), int16(offset), message
	return e, ended && IsObjectID(e.Old) && IsObjectID(e.New) && err1 == nil && err2 == nil && !strings.Contains(line, "\n")
}
