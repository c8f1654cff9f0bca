package passwd

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"gridiron/proto/pb"
)

func TestANameIsNeverTakenForAUID(t *testing.T) {
	for _, name := range []string{"0", "00", "+0", "-0", " 0", "4294967296", ""} {
		if account, err := ByName(t.Context(), name); err == nil {
			t.Errorf("%q is %v", name, account)
		}
	}
	if account, err := ByName(t.Context(), "root"); err != nil || account.User.Uid != 0 {
		t.Errorf("root is %v, %v", account, err)
	}
}

// phases is a name service that gives the first answer until the given time has passed, and then the second.
func phases(first answer, change time.Duration, second answer) queryFunc {
	began := time.Now()
	return func(context.Context, answer) answer {
		if time.Since(began) < change {
			return first
		}
		return second
	}
}

var (
	whole   = answer{account: &pb.Account{Gids: []uint32{1, 2}}}
	short   = answer{account: &pb.Account{Gids: []uint32{1}}, doubt: unavailablef("short"), confirmAfter: briefConfirmation}
	away    = answer{err: noAnswer("away")}
	unknown = failedLookup(errUnknown, answer{}, briefConfirmation)
)

func TestBadNewsCountsOnlyOnceItHasLasted(t *testing.T) {
	for name, c := range map[string]struct {
		first  answer
		change time.Duration
		second answer
		want   answer
		after  time.Duration
	}{
		"a short list for a moment": {short, 3 * time.Second, whole, whole, 3 * time.Second},
		"unknown for a moment":      {unknown, 3 * time.Second, whole, whole, 3 * time.Second},
		"a short list for good":     {short, time.Hour, whole, short, briefConfirmation},
		"a long outage":             {away, 9 * time.Minute, whole, whole, 9 * time.Minute},
		"unknown after an outage":   {away, time.Minute, unknown, unknown, time.Minute + briefConfirmation},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			account, err := new(cacheEntry).get(t.Context(), phases(c.first, c.change, c.second))
			if waited := time.Since(began); account != c.want.account || !errors.Is(err, c.want.err) || waited < c.after || waited > c.after+2*longestPause {
				t.Errorf("%s: got %v and %v after %s", name, account, err, waited)
			}
		})
	}
}

func TestOnlyThoseWhoMayGetTheLastAnswerDuringAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e cacheEntry
		if _, err := e.get(t.Context(), phases(whole, 0, whole)); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2 * freshFor)
		service := phases(away, time.Minute, unknown)
		if account, err := e.getOrStale(t.Context(), service); account != whole.account {
			t.Errorf("got %v and %v, want the last account", account, err)
		}
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if account, err := e.get(brief, service); !Unavailable(err) {
			t.Errorf("got %v and %v, want no answer", account, err)
		}
		time.Sleep(2 * time.Minute)
		if account, err := e.getOrStale(t.Context(), service); !errors.Is(err, errUnknown) {
			t.Errorf("got %v and %v for a user who has been removed", account, err)
		}
	})
}
