package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nd7-dev/nd7/pkg/internal/checkpoint"
	"github.com/nd7-dev/nd7/pkg/session"
)

// UndoLimits returns the limits on the project's checkpoints. The schema has checked both values.
func (s *Settings) UndoLimits() (limits checkpoint.Limits) {
	limits.Size, _ = parseSize(s.merged.GetString("undo_max_size"))
	limits.Age, _ = parseDays(s.merged.GetString("undo_max_days"))
	return limits
}

const (
	memoryKey  = "memory"
	timeoutKey = "timeout"
	// noLimit is their default.
	noLimit = "none"
)

// Limits returns those on a session's memory and time. The schema and the flags have checked both values.
func (s *Settings) Limits() (limits session.Limits) {
	limits.Memory, _ = parseMemory(s.merged.GetString(memoryKey))
	limits.Timeout, _ = parseTimeout(s.merged.GetString(timeoutKey))
	return limits
}

// These refuse a value that their key or flag cannot have.
var (
	CheckMemory  = parses(parseMemory)
	CheckTimeout = parses(parseTimeout)
)

// parseMemory returns a number of bytes, or 0 for no limit.
func parseMemory(value string) (int64, error) {
	if value == noLimit {
		return 0, nil
	}
	return parseSize(value)
}

// parseTimeout returns 0 for no limit.
func parseTimeout(value string) (time.Duration, error) {
	if value == noLimit {
		return 0, nil
	}
	timeout, err := time.ParseDuration(strings.ReplaceAll(value, " ", ""))
	if err != nil || timeout < time.Second {
		return 0, fmt.Errorf("%q is not a time of at least 1s with its unit, such as 90s, 45m or 1h30m", value)
	}
	return timeout, nil
}

func parseSize(value string) (int64, error) {
	size, err := humanize.ParseBytes(value)
	// The library drops a comma, so it would take 1,5GB for 15GB.
	if err != nil || strings.Contains(value, ",") || size < 1<<20 || size > 1<<50 {
		return 0, fmt.Errorf("%q is not a size of at least 1MiB, such as 500MB or 1.5GiB", value)
	}
	return int64(size), nil
}

func parseDays(value string) (time.Duration, error) {
	days, err := strconv.ParseUint(value, 10, 16)
	if err != nil || days == 0 {
		return 0, fmt.Errorf("%q is not a number of days from 1 to 65535", value)
	}
	return time.Duration(days) * 24 * time.Hour, nil
}

// quantity is a size in bytes, or a time.
type quantity interface{ int64 | time.Duration }

// parses turns a parser into a check.
func parses[T quantity](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}
