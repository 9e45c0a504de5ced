package doctor

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/control/controltest"
	"github.com/nd7-dev/nd7/pkg/policy"
)

// No session can start here, since the installation has no binaries.
func TestAMacsBugReportHasOnlyItsOwnLinesOfTheLog(t *testing.T) {
	in := controltest.Installation(t, policy.Darwin)
	tag := fmt.Sprint("\nnd7-20260101T000000Z-", os.Getpid())
	log := "Filtering the log data\n"
	for _, message := range []string{
		"Sandbox: nd7(7) deny(1) file-read-data " + in.Home + "/.ssh/id" + tag,
		"2 duplicate reports for Sandbox: nd7(8) deny(1) file-read-data " + in.Home + "/.ssh/id" + tag,
		"Sandbox: sh(9) deny(1) file-write-create /private/var/folders/zq/zq0000gn/T/a" + tag,
		"Sandbox: cat(9) deny(1) file-read-data /zq\nnd7-20260101T000000Z-0",
		"AUTHREQ_PROMPTING: service=kTCCServiceSystemPolicyAppData, binary_path=/Applications/zq.app",
	} {
		text, err := json.Marshal(message)
		controltest.Must(t, err)
		log += fmt.Sprintf("{\"eventMessage\": %s}\n", text)
	}
	report := Doctor{Installation: in, Tools: answers{"log": log, "sw_vers": "25F84"}}.BugReport("1.2", Report{})
	for _, want := range []string{
		"nd7 1.2, built with go", "macOS build 25F84", "network filter? Not known: ", "for an empty profile.", "calls of lstat were refused",
		"other apps' data? Yes.", "log its message? No.",
		"\n\nSandbox: nd7 deny file-read-data ~/.ssh/id\nSandbox: sh deny file-write-create /private/var/folders/…/T/a\n",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("it lacks %q", want)
		}
	}
	if _, err := os.Lstat(in.StateDir()); err == nil || strings.Contains(report, "zq") || t.Failed() {
		t.Errorf("the report must be whole, name nothing personal, and leave no ~/.nd7:\n%s", report)
	}
}
