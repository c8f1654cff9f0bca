package summary_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"gridiron/server/summary"
)

func TestAnAnswerOrAnErrorIsSharedForASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, failure := 0, errors.New("failed")
		cached := summary.Cached(func() (int, error) { calls++; return calls, failure })
		for _, step := range []struct {
			after time.Duration
			want  int
		}{{0, 1}, {900 * time.Millisecond, 1}, {200 * time.Millisecond, 2}, {0, 2}} {
			time.Sleep(step.after)
			if got, err := cached(); got != step.want || !errors.Is(err, failure) {
				t.Errorf("got %d and %v, want %d", got, err, step.want)
			}
		}
	})
}

func TestACostlyAnswerTakesATenthOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost = 3 * time.Second
		var spent time.Duration
		cached := summary.Cached(func() (int, error) { time.Sleep(cost); spent += cost; return 0, nil })
		for began := time.Now(); time.Since(began) < 100*cost; time.Sleep(100 * time.Millisecond) {
			_, _ = cached()
		}
		if spent != 10*cost {
			t.Errorf("it took %s of %s", spent, 100*cost)
		}
	})
}
