package fsguard

import (
	"testing"
	"testing/synctest"
)

func TestAStuckFolderFailsUntilItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer, calls := make(chan struct{}), 0
		if Do("/hung", func() error { <-answer; return nil }) == nil {
			t.Error("no error")
		}
		count := func() error { calls++; return nil }
		if Do("/hung", count) == nil || calls > 0 {
			t.Error("a second call was sent after the first")
		}
		if err := Do("/sound", count); err != nil {
			t.Errorf("another folder: %v", err)
		}
		close(answer)
		synctest.Wait()
		if err := Do("/hung", count); err != nil || calls != 2 {
			t.Errorf("once it answers: %v, %d calls", err, calls)
		}
	})
}
