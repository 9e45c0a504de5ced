package spawn

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

var errFromMain error

// TestMain makes the calls, because it starts on the main thread, and hands that to the goroutine that it waits for.
func TestMain(m *testing.M) {
	for i := 0; i < 100 && errFromMain == nil; i++ {
		errFromMain = OnOwnThread(func() error {
			if unix.Gettid() == unix.Getpid() {
				return errors.New("the function ran on the main thread")
			}
			return nil
		})
	}
	os.Exit(m.Run())
}

func TestOnOwnThreadAvoidsTheMainThread(t *testing.T) {
	if errFromMain != nil {
		t.Error(errFromMain)
	}
}
