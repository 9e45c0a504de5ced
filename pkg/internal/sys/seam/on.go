//go:build testseams

package seam

import (
	"os"
	"strconv"
)

// Get reads the overrides from the environment.
func Get() Overrides {
	abi, _ := strconv.Atoi(os.Getenv("ND7_TEST_MAX_ABI"))
	return Overrides{
		AccountHome: os.Getenv("ND7_TEST_HOME"),
		SessionsDir: os.Getenv("ND7_SESSIONS_DIR"),
		InstallRoot: os.Getenv("ND7_TEST_ROOT"),
		MaxABI:      abi,
	}
}
