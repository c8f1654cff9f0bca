package reslist

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
)

// Signal is the keyword that asks for a warning before the walltime.
const Signal = "signal"

// ParseSignal reads a signal's number, or its name with or without SIG. It gives 0 if the text is neither.
func ParseSignal(text string) uint32 {
	const last = 64
	if number, err := strconv.ParseUint(text, 10, 8); err == nil && number <= last {
		return uint32(number)
	}
	return uint32(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")))
}

// TimeWarning reads signal=[SIGNAL][@TIME], whose parts default to SIGTERM and a minute. It gives nil if the list has no such entry.
func (l List) TimeWarning() (*pb.TimeWarning, error) {
	text := l.Shown().Value(Signal)
	if text == "" {
		return nil, nil
	}
	name, before, _ := strings.Cut(text, "@")
	signal := ParseSignal(cmp.Or(name, "TERM"))
	if signal == 0 {
		return nil, fmt.Errorf("%.60q is not a signal", name)
	}
	seconds, err := Time.Amount(cmp.Or(before, "60"))
	if err != nil {
		return nil, err
	}
	return &pb.TimeWarning{Signal: signal, Before: durationpb.New(time.Duration(min(seconds, math.MaxInt32)) * time.Second)}, nil
}
