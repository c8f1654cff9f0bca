// Package sensor runs load sensors: long-lived programs that answer each line of input with
//
//	begin
//	HOST:NAME:VALUE
//	end
//
// Nothing that a sensor does makes a caller wait.
package sensor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

const (
	// staleAfter is for how many periods a sensor's values stay valid.
	staleAfter = 3
	// answerTimeout is generous, since some sensors ask licence servers.
	answerTimeout = 5 * time.Minute
	// warningPause keeps a sensor from filling the log.
	warningPause = 10 * time.Minute
)

// Set is the sensors of one host. Its exported fields must not change after Configure.
type Set struct {
	// IsHere reports whether a name means this host.
	IsHere func(host string) bool
	// Variables gives the whole environment of a sensor.
	Variables func(*pb.Account) []string
	// Arrived is called when a sensor that had no values answers.
	Arrived func()
	Log     *slog.Logger

	running sync.WaitGroup

	mu      sync.Mutex
	sensors []*sensor
	period  time.Duration
}

// sensor is one configured program, over all of its restarts.
type sensor struct {
	*Set
	program string
	stop    context.CancelFunc
	ticker  *time.Ticker

	// The set's lock guards the fields below.
	here, global map[string]string
	expires      time.Time
	warned       map[string]time.Time
}

// Configure sets the programs, each [USER@]PATH, and how often they are asked. A program that is running already is not restarted.
func (set *Set) Configure(programs []string, period time.Duration) {
	set.mu.Lock()
	defer set.mu.Unlock()
	former := set.sensors
	set.sensors = nil
	for _, program := range programs {
		if i := slices.IndexFunc(former, func(s *sensor) bool { return s.program == program }); i >= 0 {
			if period != set.period {
				former[i].setPeriod(period)
			}
			set.sensors = append(set.sensors, former[i])
			former = slices.Delete(former, i, i+1)
			continue
		}
		ctx, stop := context.WithCancel(context.Background())
		s := &sensor{Set: set, program: program, stop: stop, ticker: time.NewTicker(period), warned: map[string]time.Time{}}
		set.sensors = append(set.sensors, s)
		set.running.Go(func() { s.supervise(ctx) })
	}
	set.period = period
	for _, s := range former {
		s.stop()
	}
}

// setPeriod also makes valid values last until the next answer. The caller holds the lock.
func (s *sensor) setPeriod(period time.Duration) {
	s.ticker.Reset(period)
	if time.Now().Before(s.expires) {
		s.expires = s.expires.Add(period)
	}
}

// Close ends the sensors, and gives up on one that is stuck in the kernel.
func (set *Set) Close() {
	set.Configure(nil, 0)
	ctx, ended := context.WithTimeout(context.Background(), 2*quitTimeout)
	go func() {
		set.running.Wait()
		ended()
	}()
	<-ctx.Done()
}

// Values gives the valid values of this host and of the cluster. Of two sensors that report a name, the later counts.
func (set *Set) Values() (here, global map[string]string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	here, global = map[string]string{}, map[string]string{}
	for _, s := range set.sensors {
		if time.Now().Before(s.expires) {
			maps.Copy(here, s.here)
			maps.Copy(global, s.global)
		}
	}
	return here, global
}

// supervise starts the program again and again, but after a failure not before the next period.
func (s *sensor) supervise(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.serve(ctx); err != nil {
			s.warn("a load sensor failed, and will be started again", err.Error())
			select {
			case <-s.ticker.C:
			case <-ctx.Done():
			}
		}
	}
}

// serve runs the program until it fails, its file changes, or ctx ends.
func (s *sensor) serve(ctx context.Context) error {
	p, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer p.end()
	var asked time.Time // zero while no answer is owed
	answered := make(chan error, 1)
	ask := func() {
		asked = time.Now()
		go func() { answered <- s.poll(p) }()
	}
	ask()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-answered:
			asked = (time.Time{})
			if err != nil {
				return err
			}
		case <-s.ticker.C:
			switch {
			case p.outdated():
				return nil
			case p.dead():
				s.warn("a load sensor has ended, and is started again", "")
				return nil
			case asked.IsZero():
				ask()
			case time.Since(asked) > answerTimeout:
				return errors.New("it does not answer")
			}
		}
	}
}

// poll replaces the sensor's values with those of its next report.
func (s *sensor) poll(p *process) error {
	asked := time.Now()
	values, stray, err := p.ask()
	if err != nil {
		return err
	}
	if stray != "" {
		s.warn("a load sensor wrote a line that is no value", stray)
	}
	here, global := map[string]string{}, map[string]string{}
	for _, v := range values {
		switch {
		case v.host == config.Global:
			global[v.name] = v.text
		case s.IsHere(v.host):
			here[v.name] = v.text
		default:
			s.warn("a load sensor's value for another host is left out", v.host)
		}
	}
	s.mu.Lock()
	first := time.Now().After(s.expires)
	s.here, s.global, s.expires = here, global, time.Now().Add(staleAfter*(s.period+time.Since(asked)))
	s.mu.Unlock()
	if first {
		s.Arrived()
	}
	return nil
}

func (s *sensor) warn(message, detail string) {
	s.mu.Lock()
	due := time.Since(s.warned[message]) > warningPause
	if due {
		s.warned[message] = time.Now()
	}
	s.mu.Unlock()
	if due {
		s.Log.Warn(message, "sensor", s.program, "detail", fmt.Sprintf("%.300s", detail))
	}
}
