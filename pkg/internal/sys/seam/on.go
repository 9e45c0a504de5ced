//go:build testseams

package seam

import (
	"os"
	"strconv"
	"time"
)

// Get reads the overrides from the environment.
func Get() Overrides {
	abi, _ := strconv.Atoi(os.Getenv("ND7_TEST_MAX_ABI"))
	timeout, _ := time.ParseDuration(os.Getenv("ND7_TEST_ANSWER_TIMEOUT"))
	root, _ := strconv.Atoi(os.Getenv("ND7_TEST_ROOT_UID"))
	return Overrides{
		RootUID:       root,
		AccountHome:   os.Getenv("ND7_TEST_HOME"),
		SessionsDir:   os.Getenv("ND7_SESSIONS_DIR"),
		InstallRoot:   os.Getenv("ND7_TEST_ROOT"),
		MacRoot:       os.Getenv("ND7_TEST_MAC"),
		MaxABI:        abi,
		AnswerTimeout: timeout,
		SettledEvent:  os.Getenv("ND7_TEST_SETTLED_EVENT"),
	}
}
